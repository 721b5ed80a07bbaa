"""The app's label store, as a source of labels."""

from contextlib import closing
from pathlib import Path

from mklvision.labels.answers import resolve
from mklvision.labels.history import History, pending_answers
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import ParsedLabels
from mklvision.labels.store import news_in, tags_answered
from mklvision.labels.store_file import StoreFile
from mklvision.pictures.finding import find_pictures


def read_store(path: Path, options: ReadOptions) -> ParsedLabels:
    with closing(StoreFile(path)) as file, History() as history:
        places, folder = file.places(), options.get("images") or file.folder
        batches = news_in(file, history)
        pending = pending_answers(history, batches)
        members = file.members()
        said = {
            digest: [*history.answers(digest), *pending.get(digest, ())]
            for digest in sorted(members & (history.answered() | set(pending)))
        }
        tags = tags_answered(said.values(), file.unused_tags())
        labels = {digest: own for digest in said if (own := resolve(said[digest], tags))}
        hints = {digest: [places[digest]] if digest in places else [] for digest in labels}
        elsewhere = find_pictures(Path(folder)) if folder and Path(folder).is_dir() else ()
        found = history.files.find_all(hints, elsewhere)
    parsed = ParsedLabels(path, "the app's label store", False, declared=tags, located=True)
    parsed.answers_only, parsed.batches = True, batches
    for digest, own in labels.items():
        entry = parsed.entry(digest, "a label")
        entry.name, entry.path, entry.labels = (
            str(places.get(digest, digest)),
            found.get(digest),
            own,
        )
    return parsed

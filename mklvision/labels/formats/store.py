"""The app's label store, as a source of labels."""

from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

from mklvision.base.cache import Cache
from mklvision.base.errors import UnreadablePicture
from mklvision.base.files import PathLike
from mklvision.labels.dataset import NO, YES
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import ParsedLabels
from mklvision.labels.store import LabelStore
from mklvision.pictures.finding import find_pictures
from mklvision.pictures.identity import identify

_ENOUGH_NO = 10


def read_store(path: Path, options: ReadOptions) -> ParsedLabels:
    with closing(LabelStore(path)) as store:
        labels = {tag: store.labels(tag) for tag in store.tags()}
        places, folder = store.places(), options.get("images") or store.folder
    # What nobody answered is unknown. Only if a tag has hardly any no must training presume some.
    answers = [list(said.values()) for said in labels.values()]
    presuming = any(
        a.count(YES) >= 3 and a.count(NO) < min(a.count(YES), _ENOUGH_NO) for a in answers
    )
    parsed = ParsedLabels(path, "the app's label store", False, declared=list(labels))
    parsed.presuming, parsed.located = presuming, True
    for tag, said in labels.items():
        for digest, label in said.items():
            parsed.entry(digest).set_label(tag, label)
    found = _find({entry.name: places.get(entry.name) for entry in parsed.entries}, folder)
    for entry in parsed.entries:
        entry.path, entry.place = found.get(entry.name), "a label"
        entry.name = str(places.get(entry.name, entry.name))
    return parsed


def _find(places: dict[str, Path | None], folder: PathLike | None) -> dict[str, Path]:
    """Find pictures by their content: where they were, or else anywhere in the folder."""
    found: dict[str, Path] = {}
    elsewhere = find_pictures(Path(folder)) if folder and Path(folder).is_dir() else ()
    with closing(Cache()) as cache:
        for path in chain(filter(None, places.values()), elsewhere):
            with suppress(UnreadablePicture):
                if (digest := identify(path, cache)) in places:
                    found.setdefault(digest, path)
            if len(found) == len(places):
                break
    return found

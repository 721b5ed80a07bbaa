"""Photo keywords, from sidecars and from the pictures themselves."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from mklkernels.parallel import thread_map
from mklvision.base.errors import MklvisionError, UnreadablePicture
from mklvision.labels.answers import NO, YES, Answer, Batch, resolve
from mklvision.labels.hierarchy import implied_tags
from mklvision.labels.history import History, pending_answers
from mklvision.labels.parsed import Entry, ParsedLabels
from mklvision.labels.xmp.keywords import Keywords, embedded_keywords
from mklvision.labels.xmp.ledger import Ledger
from mklvision.labels.xmp.removals import REMOVALS, rejections
from mklvision.pictures.identity import identify
from mklvision.pictures.shots import Shot, Shots


def read_keywords(source: Path, pictures: Sequence[Path], sidecars: Sequence[Path]) -> ParsedLabels:
    """Read the `pictures`, and those of `sidecars` that belong to none of them."""
    parsed, shots = ParsedLabels(source, "keywords", complete=False), Shots()
    present = [shots.of(path) for path in pictures]
    claimed = {sidecar for shot in present for sidecar in shot.sidecars}
    orphans = [Shot([], [sidecar]) for sidecar in sidecars if sidecar not in claimed]

    def read(shot: Shot) -> Keywords | MklvisionError:
        try:
            parts = [ledger.keywords(path) for path in shot.sidecars]
        except MklvisionError as error:
            return error
        return Keywords.joined([*parts, *map(embedded_keywords, shot.files)])

    everything = [*present, *orphans]
    with closing(Ledger()) as ledger:
        found = list(zip(everything, thread_map(read, everything), strict=True))
    answered = []
    for shot, keywords in found:
        if isinstance(keywords, MklvisionError):
            if len(everything) == 1:
                raise keywords
            parsed.notices.append(f"Left out a picture, as {keywords}")
            continue
        if shot.files:
            entry = parsed.entry(str(shot.files[0]))
            entry.path = shot.files[0]
        else:
            folder = source if source.is_dir() else source.parent
            name = shot.sidecars[0].relative_to(folder)
            entry = parsed.entry(str(name.with_suffix("")), str(name))
        for tag in keywords.owners:
            entry.set_label(tag)
        if keywords.rejected or keywords.by("person"):
            answered.append((entry, shot, keywords))
        # They count as absent, not as unknown, so that writing them changes no later training.
        parsed.model_tags += len(keywords.by("model"))
    if answered:
        _add_answers(parsed, answered)
    return parsed


def _add_answers(parsed: ParsedLabels, pictures: Sequence[tuple[Entry, Shot, Keywords]]) -> None:
    """Add the people's tags that we wrote, and the noes, as far as the history lets them stand."""
    with History() as history:
        digests, answers = [], list[Answer]()
        for entry, shot, keywords in pictures:
            try:
                digests.append(identify(entry.path, history.files.cache) if entry.path else "")
            except UnreadablePicture:
                digests.append("")
            if digests[-1]:
                answers += rejections(digests[-1], keywords, [*shot.sidecars, *shot.files])
        parsed.batches = [Batch("sidecar", REMOVALS, answers, parsed.source)]
        pending = pending_answers(history, parsed.batches)
        for digest, (entry, _, keywords) in zip(digests, pictures, strict=True):
            copies = dict.fromkeys(keywords.by("person"), YES) | dict.fromkeys(
                keywords.rejected, NO
            )
            said = [
                *history.answers(digest, entry.path if digest else None),
                *pending.get(digest, ()),
            ]
            entry.answered = implied_tags(copies) - implied_tags(keywords.owners)
            for tag, label in resolve(said, list(copies), copies=copies).items():
                entry.set_label(tag, label)

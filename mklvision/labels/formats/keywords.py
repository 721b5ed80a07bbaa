"""Photo keywords, from sidecars and from the pictures themselves."""

from collections.abc import Sequence
from pathlib import Path

from mklkernels.parallel import thread_map
from mklvision.base.errors import MklvisionError
from mklvision.labels.dataset import NO
from mklvision.labels.parsed import Entry, ParsedLabels
from mklvision.labels.xmp.keywords import Keywords, embedded_keywords, sidecar_keywords
from mklvision.labels.xmp.ledger import written_tags
from mklvision.pictures.shots import Shot, Shots


def read_keywords(source: Path, pictures: Sequence[Path], sidecars: Sequence[Path]) -> ParsedLabels:
    """Read the `pictures`, and those of `sidecars` that belong to none of them."""
    parsed, shots, ours = ParsedLabels(source, "keywords", complete=False), Shots(), written_tags()
    present = [shots.of(path) for path in pictures]
    claimed = {sidecar for shot in present for sidecar in shot.sidecars}
    orphans = [Shot([], [sidecar]) for sidecar in sidecars if sidecar not in claimed]

    def read(shot: Shot) -> Keywords | MklvisionError:
        try:
            parts = [sidecar_keywords(path, ours) for path in shot.sidecars]
        except MklvisionError as error:
            return error
        return Keywords.joined([*parts, *map(embedded_keywords, shot.files)])

    everything = [*present, *orphans]
    for shot, keywords in zip(everything, thread_map(read, everything), strict=True):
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
        _say(entry, keywords)
        # They count as absent, not as unknown, so that writing them changes no later training.
        parsed.model_tags += len(keywords.by_model)
    return parsed


def _say(entry: Entry, keywords: Keywords) -> None:
    for tag in keywords.by_people:
        entry.set_label(tag)
    for tag in keywords.removed:
        entry.set_label(tag, NO)

"""What was understood of a source of labels. It needs none of the pictures."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from mklkernels.parallel import thread_map
from mklvision.base.cache import Cache
from mklvision.base.errors import UnreadablePicture
from mklvision.base.files import PathLike
from mklvision.base.progress import Progress, silent
from mklvision.base.remote import shown
from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.labels.assembling import pick_tags
from mklvision.labels.hierarchy import implied_tags, tidy
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import BY_MODEL, Entry
from mklvision.labels.reading import parse_labels
from mklvision.labels.splits import FOR_TESTING, FOR_TRAINING, Split
from mklvision.pictures.identity import identify


@dataclass(frozen=True)
class Inspection:
    pictures: int
    """All that the source names, there or not. Copies count once."""
    tags: dict[str, int]
    """How many pictures a person gave each tag."""
    negatives: dict[str, int]
    """How many are known not to have it."""
    format: str
    complete: bool
    """Whether a tag that a picture lacks is a no."""
    split: str | None
    splits: dict[str, int]
    model_tags: int
    """Tags by a model, which are not learned from."""
    missing: list[dict[str, str]]
    """The `name` of each picture that was not found, and `where` the source names it."""
    unreadable: list[dict[str, str]]
    """Each one's `name`, and the `reason`."""
    duplicates: list[list[str]]
    """Files that show the same picture."""
    merged_tags: list[list[str]]
    """Spellings that were taken as one tag, the chosen one first."""
    similar_tags: list[list[str]]
    """Tags that differ only in case or spacing, and were kept apart."""
    notices: list[str]
    boxes: dict[str, int]
    """How many objects people have marked for each tag, by a box, a polygon or a mask."""
    answers_only: bool
    """Whether the labels are answers, which say nothing about a picture's other tags."""


def inspect_data(
    data: PathLike,
    split: str | None = None,
    progress: Progress = silent,
    **options: Unpack[ReadOptions],
) -> Inspection:
    """Read a folder or label file as `train` would, and count what it holds."""
    parsed = parse_labels(data, Split(split, FOR_TRAINING + FOR_TESTING), options)
    if wanted := options.get("tags"):
        parsed.keep_tags(pick_tags(parsed.tags, wanted))
    present = [entry for entry in parsed.entries if entry.path is not None]
    missing = [entry for entry in parsed.entries if entry.path is None]
    copies, unreadable = _find_copies(present, progress)

    entries = list(missing)
    for first, *others in copies:
        entries.append(first)
        for other in others:
            first.absorb(other)
    counts = Counter(pair for entry in entries for pair in entry.labels.items())
    tags = parsed.tags
    boxes = Counter(box.tag for entry in entries for box in entry.boxes)
    boxes.update(t for e in entries for r in e.regions for t in implied_tags([tidy(r.tag)]))

    def negatives(tag: str) -> int:
        others = sum(counts[tag, label] for label in (YES, UNKNOWN, BY_MODEL))
        return len(entries) - others if parsed.complete else counts[tag, NO]

    return Inspection(
        pictures=len(entries),
        tags={tag: counts[tag, YES] for tag in tags},
        negatives={tag: negatives(tag) for tag in tags},
        format=parsed.format,
        complete=parsed.complete,
        split=parsed.split,
        splits=parsed.splits,
        model_tags=parsed.model_tags + sum(counts[tag, BY_MODEL] for tag in tags),
        missing=[{"name": entry.name, "where": entry.place} for entry in missing],
        unreadable=unreadable,
        duplicates=[[shown(entry.path) for entry in group] for group in copies if len(group) > 1],
        merged_tags=parsed.respelled,
        similar_tags=_similar(tags),
        notices=parsed.notices,
        boxes={tag: boxes[tag] for tag in tags},
        answers_only=parsed.answers_only,
    )


def _find_copies(
    entries: Sequence[Entry], progress: Progress
) -> tuple[list[list[Entry]], list[dict[str, str]]]:
    """Return the entries in groups of equal content, and the files that cannot be read."""
    groups: dict[object, list[Entry]] = {}
    unreadable = []
    with closing(Cache()) as cache:

        def look(entry: Entry) -> str | UnreadablePicture:
            try:
                return identify(entry.path or Path(), cache)
            except UnreadablePicture as error:
                return error

        results = (
            progress(thread_map(look, entries), "Reading pictures", len(entries)) if entries else ()
        )
        for entry, result in zip(entries, list(results), strict=True):
            groups.setdefault(result, []).append(entry)
            if isinstance(result, UnreadablePicture):
                unreadable.append({"name": shown(entry.path), "reason": str(result)})
    return list(groups.values()), unreadable


def _similar(tags: Iterable[str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for tag in tags:
        groups.setdefault(re.sub(r"[\s_-]+", "", tag.casefold()), []).append(tag)
    return [group for group in groups.values() if len(group) > 1]

"""Pictures with labels. A label is yes, no or unknown."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mklkernels.arrays import Bools
from mklvision.labels.answers import NO, UNKNOWN, YES, Batch
from mklvision.labels.boxes import Box, latest_boxes
from mklvision.labels.hierarchy import match_tags

Labels = NDArray[np.int8]

_ENOUGH_NO = 10


class LabelSource(NamedTuple):
    """What one folder or file adds to the history of answers, once it is trained on."""

    path: Path | None
    examples: Dataset
    batches: Sequence[Batch] = ()
    modified: float = math.inf
    """No label of a file is later than the file."""


@dataclass(frozen=True)
class Dataset:
    pictures: Sequence[Path]
    tags: Sequence[str]
    labels: Labels
    """YES, NO or UNKNOWN, shape (n_pictures, n_tags)."""
    complete: bool = True
    """False where the source lists only what is there, so that most unknowns are really no."""
    by_model: Bools | None = None
    """Which labels a model gave. They are neither learned from nor scored against."""
    ap_method: str = "steps"
    """The average precision that this data set is officially scored by."""
    groups: Sequence[str] | None = None
    """A name for each picture, or "". Pictures of one name stay in one fold."""
    examples: Labels | None = None
    """The labels as they would be without people's answers. None if there are no answers."""
    answers_only: Bools | None = None
    """The pictures that are here only for answers, which say nothing about their other tags."""
    selective: Bools | None = None
    """The labels that are selective answers. They are learned from, but not calibrated on."""
    sources: Sequence[LabelSource] = ()
    ignored_tags: Sequence[str] = ()
    """The sources' other tags, where only some were picked."""
    named_tags: Sequence[str] = ()
    """The tags that are wanted even with no example, and are then known by their names."""
    boxes: Sequence[Sequence[Box]] | None = None
    """For each picture, where its tags are. A tag with no box there may still be in it."""

    def __post_init__(self) -> None:
        shape = (len(self.pictures), len(self.tags))
        if np.shape(self.labels) != shape or (np.sign(self.labels) != self.labels).any():
            raise ValueError(f"labels must have shape {shape} and hold only 1, -1 and 0 (unknown).")
        if self.groups is not None and len(self.groups) != len(self.pictures):
            raise ValueError(f"groups must have a name for each of the {shape[0]} pictures.")
        if self.boxes is not None and len(self.boxes) != len(self.pictures):
            raise ValueError(f"boxes must have a list for each of the {shape[0]} pictures.")

    @property
    def human_labels(self) -> Labels:
        labels = np.asarray(self.labels, np.int8)
        return (
            labels if self.by_model is None else np.where(self.by_model, np.int8(UNKNOWN), labels)
        )

    @property
    def example_labels(self) -> Labels:
        return self.human_labels if self.examples is None else self.examples

    @property
    def is_example(self) -> Bools:
        """For each picture, whether it is here for more than answers."""
        everything = np.ones(len(self.pictures), bool)
        return everything if self.answers_only is None else ~self.answers_only

    def presumed_labels(self) -> Labels:
        """Return people's labels, with the unknowns that training takes as a no.

        Those are the tags that an incomplete source leaves out of an example. An answer about one
        tag leaves the others unknown. Only a tag that has hardly any no, such as one that is just
        begun, is presumed absent wherever it is unknown.
        """
        labels, unknown = self.human_labels, np.asarray(self.labels) == UNKNOWN
        presumed = unknown & (self.is_example[:, None] & (not self.complete))
        if self.examples is not None:
            noes, yeses = (presumed | (labels == NO)).sum(axis=0), (labels == YES).sum(axis=0)
            presumed |= unknown & (noes < np.minimum(yeses, _ENOUGH_NO))
        return np.where(presumed, np.int8(NO), labels)

    def labels_for(self, tags: Sequence[str]) -> Labels:
        """Return the presumed labels in the order of `tags`. A tag that is not here is unknown."""
        columns = dict(zip(self.tags, self.presumed_labels().T, strict=True))
        unknown, own = np.full(len(self.pictures), UNKNOWN, np.int8), match_tags(tags, self.tags)
        return np.column_stack([columns[own[tag]] if tag in own else unknown for tag in tags])

    def with_tags(self, columns: Sequence[int]) -> Self:
        tags = [self.tags[t] for t in columns]
        narrowed = replace(self, tags=tags, **self._sliced(np.s_[:, list(columns)]))
        return narrowed.with_boxes(self.boxes)

    def with_boxes(self, boxes: Sequence[Sequence[Box]] | None) -> Self:
        """Return it with those of `boxes` that its labels bear out.

        A box needs a person's yes for its tag. For a difficult object, no label is enough.
        """
        if boxes is None or not any(boxes):
            return self if self.boxes is None else replace(self, boxes=None)
        columns = {tag: t for t, tag in enumerate(self.tags)}
        kept = [
            [
                box
                for box in own
                if box.tag in columns
                and row.item(columns[box.tag]) >= (UNKNOWN if box.difficult else YES)
            ]
            for own, row in zip(boxes, self.human_labels, strict=True)
        ]
        return replace(self, boxes=kept if any(kept) else None)

    def take(self, rows: Sequence[int]) -> Self:
        return replace(
            self,
            pictures=[self.pictures[i] for i in rows],
            groups=None if self.groups is None else [str(self.groups[i]) for i in rows],
            answers_only=None if self.answers_only is None else self.answers_only[list(rows)],
            boxes=None if self.boxes is None else [self.boxes[i] for i in rows],
            **self._sliced(list(rows)),
        )

    def merged(self, groups: Sequence[Sequence[int]]) -> Self:
        """Return one picture for each group of copies. A yes on any copy wins, then a no."""
        firsts = self.take([group[0] for group in groups])
        several = [(row, list(group)) for row, group in enumerate(groups) if len(group) > 1]

        def merge(labels: Labels) -> Labels:
            merged = labels[[group[0] for group in groups]]
            for row, group in several:
                copies = labels[group]
                merged[row] = np.where((copies == YES).any(axis=0), YES, copies.min(axis=0))
            return merged

        labels, by_model, is_example = merge(self.human_labels), None, self.is_example
        if firsts.by_model is not None:
            by_model = firsts.by_model & (labels == UNKNOWN)
            labels[by_model] = YES
        boxes = None if firsts.boxes is None else list(firsts.boxes)
        if boxes is not None and self.boxes is not None:
            for row, group in several:
                boxes[row] = latest_boxes(self.boxes[copy] for copy in group)
        return replace(
            firsts,
            labels=labels,
            boxes=boxes,
            by_model=by_model,
            examples=None if self.examples is None else merge(self.examples),
            answers_only=np.array([not is_example[list(group)].any() for group in groups], bool),
        )

    def _sliced(self, index: Any) -> dict[str, Any]:
        arrays = {
            name: getattr(self, name) for name in ("labels", "by_model", "examples", "selective")
        }
        return {name: a if a is None else np.asarray(a)[index] for name, a in arrays.items()}


def by_tag(tags: Sequence[str], row: Labels) -> dict[str, int]:
    """Return the yeses and noes in one picture's row of labels."""
    return {tag: label for tag, label in zip(tags, row.tolist(), strict=True) if label}

"""Pictures with labels. A label is yes, no or unknown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mklkernels.arrays import Bools
from mklvision.labels.hierarchy import match_tags

YES, NO, UNKNOWN = 1, -1, 0

Labels = NDArray[np.int8]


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
    verdicts: Sequence[tuple[str, str, int]] = ()
    """The labels that answer a model's tags, as (picture's hash, tag, label)."""

    def __post_init__(self) -> None:
        shape = (len(self.pictures), len(self.tags))
        if np.shape(self.labels) != shape or (np.sign(self.labels) != self.labels).any():
            raise ValueError(f"labels must have shape {shape} and hold only 1, -1 and 0 (unknown).")
        if self.groups is not None and len(self.groups) != len(self.pictures):
            raise ValueError(f"groups must have a name for each of the {shape[0]} pictures.")

    @property
    def human_labels(self) -> Labels:
        labels = np.asarray(self.labels, np.int8)
        return (
            labels if self.by_model is None else np.where(self.by_model, np.int8(UNKNOWN), labels)
        )

    def presumed_labels(self) -> Labels:
        """Return people's labels. In an incomplete source, what nobody mentions counts as no."""
        if self.complete:
            return self.human_labels
        return np.where(np.asarray(self.labels) == UNKNOWN, np.int8(NO), self.human_labels)

    def labels_for(self, tags: Sequence[str]) -> Labels:
        """Return the presumed labels in the order of `tags`. A tag that is not here is unknown."""
        columns = dict(zip(self.tags, self.presumed_labels().T, strict=True))
        unknown, own = np.full(len(self.pictures), UNKNOWN, np.int8), match_tags(tags, self.tags)
        return np.column_stack([columns[own[tag]] if tag in own else unknown for tag in tags])

    def with_tags(self, columns: Sequence[int]) -> Self:
        by_model = None if self.by_model is None else self.by_model[:, list(columns)]
        tags, labels = [self.tags[t] for t in columns], np.asarray(self.labels)[:, list(columns)]
        return replace(self, tags=tags, labels=labels, by_model=by_model)

    def take(self, rows: Sequence[int]) -> Self:
        by_model = None if self.by_model is None else self.by_model[list(rows)]
        pictures, labels = [self.pictures[i] for i in rows], np.asarray(self.labels)[list(rows)]
        groups = None if self.groups is None else [str(self.groups[i]) for i in rows]
        return replace(self, pictures=pictures, labels=labels, by_model=by_model, groups=groups)

    def merged(self, groups: Sequence[Sequence[int]]) -> Self:
        """Return one picture for each group of copies. A yes on any copy wins, then a no."""
        known = self.human_labels
        labels = np.zeros((len(groups), len(self.tags)), np.int8)
        for row, group in zip(labels, groups, strict=True):
            copies = known[list(group)]
            row[:] = np.where((copies == YES).any(axis=0), YES, copies.min(axis=0))
        firsts = self.take([group[0] for group in groups])
        if firsts.by_model is None:
            return replace(firsts, labels=labels)
        by_model = firsts.by_model & (labels == UNKNOWN)
        return replace(firsts, labels=np.where(by_model, firsts.labels, labels), by_model=by_model)

"""The labels as the learner needs them: what is known, what is presumed, and what is fair."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mklkernels.arrays import Bools, Ints
from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.labels.dataset import Dataset, Labels
from mklvision.model.exclusion import stands_for_collection

LEAST_COLLECTION = 10
"""Fewer unlabelled pictures say too little about a collection to be learned from."""


@dataclass(frozen=True)
class Lesson:
    """Arrays have the shape (n_pictures, n_tags), except for `groups`."""

    tags: Sequence[str]
    labels: Labels
    """People's labels, and the noes that are `presumed`."""
    presumed: Bools
    selective: Bools
    """The answers that were given only because they were mistakes. They show no rate."""
    answers: Bools
    """The other answers. Whatever chose their pictures, it was not what the answer would be."""
    examples: Bools
    """The yeses that are typical of the tag, unlike those that were answered for being doubtful."""
    unlabelled: Bools | None
    """The pictures that stand for the collection. None if it is not learned from."""
    groups: Ints
    is_sample: bool

    @classmethod
    def of(cls, dataset: Dataset, groups: Ints, least: int, with_collection: bool = False) -> Self:
        """Read a data set. Its pictures that have no label and are no examples are the collection.

        Args:
            dataset: The pictures.
            groups: A number for each, shared by those that must stay in one fold.
            least: How many of both yes and no a tag needs to be cross-validated.
            with_collection: Whether to learn from the collection, however little of it is here.
        """
        said, is_example = dataset.human_labels, dataset.is_example
        yes, examples = said == YES, (dataset.example_labels == YES) & (said == YES)
        labels = np.where(yes.any(axis=0), dataset.presumed_labels(), said)
        spare = ~is_example & ~said.any(axis=1)
        unlabelled = None
        if with_collection or spare.sum() >= LEAST_COLLECTION:
            unlabelled = (said == UNKNOWN) & ~is_example[:, None]
            labels[unlabelled] = UNKNOWN
        selective = np.zeros_like(yes) if dataset.selective is None else dataset.selective
        answers = (said != dataset.example_labels) & (said != UNKNOWN) & ~selective
        fewer = np.minimum(*(((labels == label) & ~selective).sum(axis=0) for label in (YES, NO)))
        return cls(
            dataset.tags,
            labels,
            labels != said,
            selective & (fewer >= least),  # a tag that has hardly any other labels needs them
            answers,
            np.where(examples.sum(axis=0) >= least, examples, yes),
            unlabelled,
            groups,
            is_sample(dataset) and unlabelled is None,
        )

    def counts(self) -> tuple[Ints, Ints]:
        """Return each tag's number of yeses, and of noes or pictures that may stand in for them."""
        others = self.labels == NO
        others |= self.unlabelled is not None and self.unlabelled
        return (self.labels == YES).sum(axis=0), others.sum(axis=0)

    def with_tags(self, columns: Ints) -> Self:
        names = "labels", "presumed", "selective", "answers", "examples", "unlabelled"
        arrays = {n: a[:, columns] for n in names if (a := getattr(self, n)) is not None}
        return replace(self, tags=[self.tags[t] for t in columns], **arrays)


def is_sample(dataset: Dataset) -> bool:
    """Tell whether the data set's examples can stand for the pictures that will be tagged."""
    labels = dataset.example_labels[dataset.is_example]
    return stands_for_collection(labels, dataset.tags, dataset.complete)

"""Which tags exclude each other, as far as the labels show it."""

from collections.abc import Sequence

import numpy as np

from mklkernels.arrays import Bools, Floats, Ints
from mklvision.labels.answers import NO, YES
from mklvision.labels.dataset import Labels
from mklvision.labels.hierarchy import lineage

_ENOUGH = 3  # pictures that should have had both tags; none is then a one in twenty chance
_SAMPLE = 100


def tags_per_picture(labels: Labels, tags: Sequence[str]) -> Ints:
    """Count each picture's tags, without those that another of them implies."""
    own = labels == YES
    for child, parent in lineage(tags):
        own[:, parent] &= labels[:, child] != YES
    return np.asarray(own.sum(axis=1))


def are_classes(labels: Labels, tags: Sequence[str], share: float = 0.9) -> bool:
    """Tell whether at least this share of the pictures has exactly one tag."""
    return len(tags) > 1 and bool((tags_per_picture(labels, tags) == 1).mean() >= share)


def stands_for_collection(labels: Labels, tags: Sequence[str], complete: bool) -> bool:
    """Tell whether labelled pictures look like a sample of a collection, not like picked examples.

    Examples lack all that the collection shows besides the tags, so they cannot show a precision.
    """
    if complete:
        return len(labels) >= _SAMPLE and bool((labels != YES).any())
    return (
        len(labels) >= 3 * _SAMPLE
        and not are_classes(labels, tags)
        and len(tags) > (labels == YES).all(axis=0).sum()
    )


def find_exclusive(labels: Labels, tags: Sequence[str], chances: Floats) -> Bools:
    """Return the pairs of tags that never meet, though they had the chance. Shape (n_tags, n_tags).

    `labels` are people's; `chances` are the held-out probabilities that a picture is so labelled.
    """
    yes = (labels == YES).astype(np.float32)
    apart = yes.T @ yes == 0
    for child, parent in lineage(tags):
        apart[child, parent] = apart[parent, child] = False
    if are_classes(labels[yes.any(axis=1)], tags, 0.98):
        return np.asarray(apart)
    by_chance = (yes.T @ (labels == NO)) * (yes.sum(axis=0) / len(labels))
    by_looks = yes.T @ chances
    expected = np.maximum(by_chance, by_looks)
    return np.asarray(apart & (np.maximum(expected, expected.T) >= _ENOUGH))


def doubtful(labels: Labels, presumed: Bools, exclusive: Bools) -> Bools:
    """Return each presumed no that no other tag of the picture bears out."""
    return np.asarray(presumed & ((labels == YES).astype(np.float32) @ exclusive == 0))

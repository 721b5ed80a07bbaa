"""The training labels that are most likely wrong."""

from typing import NamedTuple

import numpy as np

from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.model.model import Model
from mklvision.model.parameters import Basis

_LEAST_DOUBT = 0.8


class Suspect(NamedTuple):
    digest: str
    tag: str
    label: int
    """YES or NO as a person gave it, or UNKNOWN for a tag that seems to be missing."""
    probability: float
    """Of the tag, from a classifier that did not see the picture."""


def suspect_labels(model: Model, count: int) -> list[Suspect]:
    """Return the labels that the held-out scores contradict most, worst first."""
    probabilities, labels = model.probabilities(model.learned.held_out), model.training_labels
    doubts = np.where(labels == YES, 1 - probabilities, probabilities) * (labels != UNKNOWN)
    doubts *= (labels == NO).any(axis=0) & (model.learned.basis != Basis.NOTHING)
    # Where most tags were never written down, a missing one is no mistake.
    doubts *= np.where(labels != model.labels, model.learned.coverage, 1)
    worst = np.unravel_index(np.argsort(-doubts, axis=None, kind="stable")[:count], doubts.shape)
    return [
        Suspect(
            model.digests[i], model.tags[t], int(model.labels[i, t]), float(probabilities[i, t])
        )
        for i, t in zip(*worst, strict=True)
        if doubts[i, t] >= _LEAST_DOUBT
    ]

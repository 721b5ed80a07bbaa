"""One tag, learned in a moment from the labels so far, and scored on the whole collection."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mklkernels import Features
from mklkernels.arrays import Floats, Ints
from mklvision.base.settings import TrainingSettings
from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.labels.dataset import Labels
from mklvision.learning.problem import SEARCH_TOL, Problem
from mklvision.model.parameters import Setting
from mklvision.workspace.space import FeatureSpace

_BACKGROUND = 96  # unlabelled pictures that stand in for the noes that nobody has given yet
_ENOUGH_NO, _BACKGROUND_TRUST = 60, 0.15
_MOST_FOR_KERNELS = 1200


@dataclass(frozen=True)
class TagClassifier:
    views: list[str]
    weights: Floats
    plane: Floats
    """A picture's score is its features times this, plus `bias`."""
    bias: float
    digests: list[str]
    """The pictures that it learned from, with their factors `beta`."""
    beta: Floats
    held_out: dict[str, float]
    """The labelled pictures' scores from classifiers that did not see them; empty if too few."""

    @classmethod
    def fit(
        cls, space: FeatureSpace, labels: Labels, settings: TrainingSettings, validate: bool = True
    ) -> Self | None:
        """Learn from a label for each picture of the space. Returns None if there is no example."""
        lacking = max(0.0, 1 - (labels == NO).sum() / _ENOUGH_NO)
        background = np.flatnonzero(labels == UNKNOWN)[: _BACKGROUND if lacking else 0]
        rows: Ints = np.concatenate([np.flatnonzero(labels), background])
        y, X = np.where(labels[rows] == YES, YES, NO).astype(np.int8), space.X[rows]
        if YES not in y or NO not in y:
            return None
        Ks: Floats | Features = Features.from_matrix(X, space.mapping.widths)
        if len(rows) <= _MOST_FOR_KERNELS:
            Ks = np.array([part @ part.T for part in map(np.ascontiguousarray, space.by_view(X))])
        problem = Problem.of(Ks, y[:, None], settings, (labels[rows] == UNKNOWN)[:, None])
        setting = [Setting(settings.p[0], settings.C[0], _BACKGROUND_TRUST * lacking or 1)]
        solution, scores = problem.solve(0, setting, SEARCH_TOL)[0], dict[str, float]()
        digests = [space.digests[row] for row in rows]
        if validate and min((labels == YES).sum(), (labels == NO).sum()) >= settings.min_examples:
            for _, fold in problem.tasks:
                own = problem.solve(0, setting, SEARCH_TOL, fold)[0].scores
                out = np.flatnonzero((problem.folds[:, 0] == fold) & (labels[rows] != UNKNOWN))
                scores |= {digests[i]: float(own[i]) for i in out}
        plane = (solution.coef.astype(np.float32) @ X) * space.spread(solution.weights)
        return cls(
            space.views,
            solution.weights,
            plane,
            float(solution.bias),
            digests,
            solution.coef,
            scores,
        )

    def scores(self, features: Floats) -> Floats:
        return np.asarray(features @ self.plane + self.bias, np.float64)

    @cached_property
    def shares(self) -> dict[str, float]:
        """Each view's share of the kernel."""
        return dict(zip(self.views, (self.weights / self.weights.sum()).tolist(), strict=True))


def column_of(space: FeatureSpace, labels: Mapping[str, int]) -> Labels:
    """Return one tag's labels in the order of the space."""
    column = np.zeros(len(space), np.int8)
    for digest, label in labels.items():
        if digest in space.rows:
            column[space.rows[digest]] = label
    return column

"""How much a tag's name counts: much with no example, less as they grow, nothing if it misleads."""

from typing import NamedTuple

import numpy as np

from mklkernels.arrays import Floats
from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.labels.dataset import Labels
from mklvision.learning.lesson import Lesson
from mklvision.model.calibration import fit_logistic, sigmoid

MIDDLE = 3.5
"""A name's score halfway between a usual no and a usual yes."""

# The median score of a tag's examples: its mean and its spread over tags, and one picture's spread.
_FITTING, _MISLEADING = (6.3, 1.9, 2.9), (-0.3, 1.3, 1.9)
_ODDS = 4  # that a name fits, before any example is seen
_USUAL_YES, _HIGH_NO = 7.2, 1.2  # a fitting name's median yes, and the upper quartile of its noes
_SLOPE, _SLOPE_SPREAD = 4.5, 2.0  # of MKL's score, in logits
_FIRST_WEIGHT, _WEIGHT_SPREAD = 1.25, 0.2  # of the name's, with one example


class Names(NamedTuple):
    """Arrays have the tag as their last axis."""

    scores: Floats
    fit: Floats
    """The chance that the name describes what the examples show, and the other pictures do not."""
    typical: Floats
    """The examples' median score, drawn toward the usual one while they are few."""

    @classmethod
    def of(cls, scores: Floats, lesson: Lesson) -> Names:
        """`scores` have no column if names are not read."""
        fit, typical = np.ones(len(lesson.tags)), np.full(len(lesson.tags), _USUAL_YES)
        if not scores.shape[1]:
            return cls(np.zeros(lesson.labels.shape), 0 * fit, typical)
        for t in np.flatnonzero(lesson.examples.any(axis=0)).tolist():
            own = scores[lesson.examples[:, t], t]
            median, n = float(np.median(own)), len(own)
            typical[t] = (n * median + _USUAL_YES) / (n + 1)
            # A name that suits the other pictures as well must come out a little under zero.
            lead = median - 1.3 * max(_level_of_others(scores[:, t], lesson, t) - _HIGH_NO, 0)
            fit[t] = sigmoid(
                np.log(_ODDS)
                + _log_density(lead, n, *_FITTING)
                - _log_density(max(lead, _MISLEADING[0]), n, *_MISLEADING)
            )
        return cls(scores, np.where(fit < 0.02, 0, fit), typical)

    def with_tags(self, columns: np.ndarray) -> Names:
        return Names._make(array[..., columns] for array in self)

    def weights(self, held_out: Floats, labels: Labels, is_narrow: bool) -> Floats:
        """Return what each name's score is multiplied by, to be added to MKL's.

        A logistic fit to both, on held-out pictures, says that. In a narrow domain, such as steel,
        names are poor, so there the fit starts from no weight.
        """
        weights = np.zeros(len(self.fit))
        for t in np.flatnonzero(self.fit):
            known, yes = labels[:, t] != UNKNOWN, labels[:, t] == YES
            usual = 0 if is_narrow else _FIRST_WEIGHT * max(yes.sum(), 1) ** -0.25
            X = np.column_stack([held_out[:, t], self.scores[:, t] - MIDDLE, np.ones(len(yes))])
            centre = np.array([_SLOPE, usual * self.fit[t], 0])
            spread = np.array([_SLOPE_SPREAD, _WEIGHT_SPREAD * self.fit[t], 5])
            slope, weight, _ = fit_logistic(X[known], yes[known], centre, spread)
            weights[t] = max(weight, 0) / max(slope, _SLOPE / 2)
        return weights


def _level_of_others(scores: Floats, lesson: Lesson, t: int) -> float:
    """Return a high score of pictures without the tag. Answers were chosen for their high ones."""
    noes = (lesson.labels[:, t] == NO) & ~lesson.answers[:, t] & ~lesson.selective[:, t]
    levels = [np.quantile(scores[noes], 0.75)] if noes.any() else []
    if lesson.unlabelled is not None and (rest := lesson.unlabelled[:, t]).any():
        levels.append(np.quantile(scores[rest], 0.25))  # many of them may have the tag
    return float(max(levels, default=-np.inf))


def _log_density(median: float, n: int, mean: float, between: float, within: float) -> Floats:
    variance = between**2 + within**2 / n
    return np.asarray(-((median - mean) ** 2 / variance + np.log(variance)) / 2)

"""Learning every tag from kernels: p and C by cross-validation, then weights and probabilities.

One p and one C serve all tags. A tag alone has too few examples to choose them well.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklkernels.losses import Hinge
from mklkernels.norms import Lp
from mklkernels.parallel import on_all_cores
from mklkernels.solvers import Solution, solve_in_turn
from mklvision.config import TrainingSettings
from mklvision.datasets import NO, UNKNOWN, YES
from mklvision.datasets.dataset import Labels
from mklvision.progress import Progress, silent
from mklvision.tagger.calibration import fit_sigmoid, log_losses

_SEARCH_TOL, _FINAL_TOL = 1e-2, 1e-3
_ENOUGH_TO_CHOOSE = 20  # examples of the median tag


class Setting(NamedTuple):
    p: float
    C: float


@dataclass(frozen=True)
class Learned:
    """Arrays have the tag as their last axis."""

    setting: Setting
    cross_validated: bool
    weights: Floats
    coef: Floats
    bias: Floats
    sigmoids: Floats
    """Slopes and offsets, shape (2, n_tags)."""
    held_out: Floats
    """Each training picture's score from a machine that did not see it."""


def learn(
    Ks: Floats, labels: Labels, settings: TrainingSettings, progress: Progress = silent
) -> Learned:
    """Learn from `labels` of shape (n, n_tags). Each tag needs two of yes and two of no."""
    folds = assign_folds(labels, settings.folds, settings.seed)
    setting, choosing = Setting(settings.p[0], settings.C[0]), _can_choose(labels)
    powers = settings.p if choosing and len(Ks) > 1 else [setting.p]
    # The two matter nearly independently, so one sweep over each finds what a grid would.
    tried = _hold_out(Ks, labels, folds, [Setting(p, setting.C) for p in powers], progress, "p")
    setting = _best(tried, labels)
    if choosing and len(settings.C) > 1:
        others = [Setting(setting.p, C) for C in settings.C[1:]]
        tried = {setting: tried[setting]} | _hold_out(Ks, labels, folds, others, progress, "C")
        setting = _best(tried, labels)

    def fit(signs: Labels) -> Solution:
        return _solve(Ks, signs, [setting], _FINAL_TOL)[0]

    solutions = list(progress(on_all_cores(fit, labels.T), "Learning tags", labels.shape[1]))
    return Learned(
        setting,
        cross_validated=choosing and len(powers) + len(settings.C) > 2,
        weights=np.array([s.weights for s in solutions]).T,
        coef=np.array([s.coef for s in solutions]).T,
        bias=np.array([s.bias for s in solutions]),
        sigmoids=_sigmoids(tried[setting], labels),
        held_out=tried[setting],
    )


def assign_folds(labels: Labels, n_folds: int, seed: int) -> Ints:
    """Return a fold for every picture and tag. Each tag's yes and no are spread evenly."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    folds = np.empty(labels.shape, np.int64)
    for tag, signs in enumerate(labels.T):
        order = shuffled[np.argsort(signs[shuffled], kind="stable")]
        folds[order, tag] = np.arange(len(order)) % n_folds
    return folds


def _can_choose(labels: Labels) -> bool:
    rarer = np.minimum((labels == YES).sum(axis=0), (labels == NO).sum(axis=0))
    return bool(np.median(rarer) >= _ENOUGH_TO_CHOOSE)


def _solve(Ks: Floats, signs: Labels, settings: Sequence[Setting], tol: float) -> list[Solution]:
    y = signs.astype(np.float64)
    # Equal weights sum to M^(1 - 1/p). Dividing C by that keeps its meaning the same for every p.
    problems = [(Hinge(y, C * len(Ks) ** (1 / p - 1) * np.abs(y)), Lp(p)) for p, C in settings]
    return list(solve_in_turn(Ks, problems, tol))


def _hold_out(
    Ks: Floats, labels: Labels, folds: Ints, settings: list[Setting], progress: Progress, what: str
) -> dict[Setting, Floats]:
    """Return out-of-fold scores for each setting."""
    path = sorted(settings, key=lambda s: (-s.p, s.C))  # neighbours make the best warm starts
    scores = {setting: np.zeros(labels.shape) for setting in settings}

    def fill(task: tuple[int, int]) -> None:
        tag, fold = task
        out = folds[:, tag] == fold
        solutions = _solve(Ks, np.where(out, np.int8(UNKNOWN), labels[:, tag]), path, _SEARCH_TOL)
        for setting, solution in zip(path, solutions, strict=True):
            scores[setting][out, tag] = solution.scores[out]

    tasks = list(product(range(labels.shape[1]), range(folds.max() + 1)))
    description = f"Choosing {what}" if len(settings) > 1 else "Cross-validating"
    for _ in progress(on_all_cores(fill, tasks), description, len(tasks)):
        pass
    return scores


def _sigmoids(scores: Floats, labels: Labels) -> Floats:
    columns = zip(scores.T, labels.T, strict=True)
    return np.array([fit_sigmoid(s[y != UNKNOWN], y[y != UNKNOWN] == YES) for s, y in columns]).T


def _best(tried: dict[Setting, Floats], labels: Labels) -> Setting:
    """Return the setting whose held-out probabilities have the least log loss per example.

    That ranks settings as average precision does, with less noise.
    """

    def loss(setting: Setting) -> float:
        slopes, offsets = _sigmoids(tried[setting], labels)
        losses = log_losses(tried[setting] * slopes + offsets, labels == YES) * (labels != UNKNOWN)
        return float((losses.sum(axis=0) / (labels == YES).sum(axis=0)).sum())

    return min(tried, key=loss)

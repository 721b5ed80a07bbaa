"""Learning every tag from kernels: settings by cross-validation, then weights and probabilities.

One choice of settings serves all tags. A tag alone has too few examples to choose them well.
The loss is the squared hinge, which ranks a tag's hardest examples better than the hinge does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from mklkernels import Features
from mklkernels.arrays import Bools, Floats, Ints
from mklkernels.folds import assign_folds
from mklkernels.losses import SquaredHinge
from mklkernels.norms import Lp
from mklkernels.parallel import on_all_cores
from mklkernels.solvers import Solution, solve_in_turn
from mklvision.config import TrainingSettings
from mklvision.datasets import NO, UNKNOWN, YES
from mklvision.datasets.dataset import Labels
from mklvision.progress import Progress, silent
from mklvision.tagger.calibration import fit_sigmoid, log_losses

_SEARCH_TOL, _FINAL_TOL = 1e-2, 1e-3
_CHOOSING_SAMPLE = 3000  # pictures that settings are chosen on, when there are too many for kernels
_ENOUGH_TO_CHOOSE = 20  # examples of the median tag


class Setting(NamedTuple):
    p: float
    C: float
    trust: float = 1.0
    """What an error on a presumed no costs, as a share of one on a person's label."""


@dataclass(frozen=True)
class Learned:
    """Arrays have the tag as their last axis."""

    setting: Setting
    cross_validated: bool
    weights: Floats
    bias: Floats
    sigmoids: Floats
    """Slopes and offsets, shape (2, n_tags)."""
    held_out: Floats
    """Each training picture's score from a machine that did not see it."""


def learn(
    Ks: Floats | Features,
    labels: Labels,
    settings: TrainingSettings,
    progress: Progress = silent,
    presumed: Bools | None = None,
) -> tuple[Learned, Floats]:
    """Learn from `labels` of shape (n, n_tags), of which those marked `presumed` may be wrong.

    Each tag needs at least two of yes and two of no. Also returns β, shape (n_tags, n).
    """
    problem = sample = _Problem.of(Ks, labels, presumed, settings)
    if isinstance(Ks, Features) and len(labels) > _CHOOSING_SAMPLE:
        rows = balanced_sample(labels, _CHOOSING_SAMPLE, settings.seed)
        some = np.ix_(rows, np.flatnonzero(_rarer(labels[rows]) >= 2))
        sample = _Problem.of(Ks.take(rows), labels[some], problem.presumed[some], settings)
    setting, held_out = _choose(sample, settings, progress)
    chosen = held_out is not None
    if held_out is None or sample is not problem:
        held_out = problem.hold_out([setting], progress, "Cross-validating")[setting]

    def fit(tag: int) -> Solution:
        return problem.solve(tag, [setting], _FINAL_TOL)[0]

    tags = range(labels.shape[1])
    solutions = list(progress(on_all_cores(fit, tags), "Learning tags", len(tags)))
    learned = Learned(
        setting,
        cross_validated=chosen,
        weights=np.array([s.weights for s in solutions]).T,
        bias=np.array([s.bias for s in solutions]),
        sigmoids=_sigmoids(held_out, labels),
        held_out=held_out,
    )
    return learned, np.array([s.coef for s in solutions])


@dataclass(frozen=True)
class _Problem:
    Ks: Floats | Features
    labels: Labels
    presumed: Bools
    folds: Ints

    @classmethod
    def of(
        cls,
        Ks: Floats | Features,
        labels: Labels,
        presumed: Bools | None,
        settings: TrainingSettings,
    ) -> "_Problem":
        presumed = np.zeros(labels.shape, bool) if presumed is None else presumed
        return cls(Ks, labels, presumed, assign_folds(labels, settings.folds, settings.seed))

    def solve(
        self, tag: int, settings: Sequence[Setting], tol: float, without_fold: int = -1
    ) -> list[Solution]:
        y = (self.labels[:, tag] * (self.folds[:, tag] != without_fold)).astype(np.float64)
        problems = []
        for p, C, trust in settings:
            # Equal weights sum to M^(1 - 1/p). Dividing by that gives C one meaning for every p.
            costs = C * self.Ks.shape[0] ** (1 / p - 1) * np.where(self.presumed[:, tag], trust, 1)
            problems.append((SquaredHinge(y, costs * np.abs(y)), Lp(p)))
        return list(solve_in_turn(self.Ks, problems, tol))

    def hold_out(
        self, settings: list[Setting], progress: Progress, description: str
    ) -> dict[Setting, Floats]:
        """Return out-of-fold scores for each setting."""
        path = sorted(settings, key=lambda s: (-s.p, s.C, s.trust))  # each warms up the next
        scores: dict[Setting, Floats] = {
            setting: np.zeros(self.labels.shape) for setting in settings
        }

        def fill(task: tuple[int, int]) -> None:
            tag, fold = task
            out = self.folds[:, tag] == fold
            for setting, solution in zip(
                path, self.solve(tag, path, _SEARCH_TOL, fold), strict=True
            ):
                scores[setting][out, tag] = solution.scores[out]

        tasks = list(product(range(self.labels.shape[1]), range(self.folds.max() + 1)))
        for _ in progress(on_all_cores(fill, tasks), description, len(tasks)):
            pass
        return scores


def _choose(
    problem: _Problem, settings: TrainingSettings, progress: Progress
) -> tuple[Setting, Floats | None]:
    """Return the best setting and its held-out scores; or, with no choice to make, the first."""
    setting = Setting(settings.p[0], settings.C[0], settings.trust[0])
    options = {
        "trust": settings.trust if problem.presumed.any() else (),
        "p": settings.p if problem.Ks.shape[0] > 1 else (),
        "C": settings.C,
    }
    tried: dict[Setting, Floats] = {}
    if np.median(_rarer(problem.labels)) >= _ENOUGH_TO_CHOOSE:
        # They matter nearly independently, so one sweep over each finds what a grid would.
        for name, values in options.items():
            if len(values) > 1:
                candidates = [
                    s for v in values if (s := setting._replace(**{name: v})) not in tried
                ]
                tried |= problem.hold_out(candidates, progress, f"Choosing {name}")
                setting = _best(tried, problem.labels)
                tried = {setting: tried[setting]}
    return setting, tried.get(setting)


def balanced_sample(labels: Labels, size: int, seed: int) -> Ints:
    """Return `size` rows: half by taking examples of each tag in turn, and half at random."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    positive = labels[shuffled] == YES
    turns = np.where(positive, np.cumsum(positive, axis=0, dtype=np.int32), len(labels)).min(axis=1)
    turns[np.argsort(turns, kind="stable")[size // 2 :]] = len(labels) + 1
    return np.sort(shuffled[np.argsort(turns, kind="stable")[:size]])


def _rarer(labels: Labels) -> Ints:
    """Return how many each tag has of yes or of no, whichever is fewer."""
    return np.asarray(np.minimum((labels == YES).sum(axis=0), (labels == NO).sum(axis=0)))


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

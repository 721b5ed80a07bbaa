"""The MKL problem of each tag, solved whole or fold by fold.

The loss is the squared hinge, which ranks a tag's hardest examples better than the hinge does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from mklkernels import Features
from mklkernels.arrays import Bools, Floats, Ints
from mklkernels.folds import assign_folds
from mklkernels.losses import SquaredHinge
from mklkernels.norms import Lp
from mklkernels.parallel import on_all_cores
from mklkernels.solvers import Solution, solve_in_turn
from mklvision.config import TrainingSettings
from mklvision.datasets.dataset import UNKNOWN, YES, Labels
from mklvision.progress import Progress

SEARCH_TOL, FINAL_TOL = 1e-2, 1e-3

# Of as many best-scoring doubtful pictures as a tag has hidden examples, this share becomes a yes
# and up to that share unknown. What is then still presumed has the third as its trust.
_TAKEN, _DROPPED, _SECOND_TRUST = 0.8, 1.3, 0.3


class Setting(NamedTuple):
    p: float
    C: float
    trust: float = 1.0
    """What an error on a presumed no costs, as a share of one on a person's label."""


@dataclass(frozen=True)
class Problem:
    Ks: Floats | Features
    labels: Labels
    presumed: Bools
    folds: Ints
    hidden: Floats | None = None
    """For each tag, how many examples lie among the `doubtful` for each one that is labelled."""
    doubtful: Bools | None = None

    @classmethod
    def of(
        cls,
        Ks: Floats | Features,
        labels: Labels,
        settings: TrainingSettings,
        presumed: Bools | None = None,
        groups: Ints | None = None,
    ) -> Self:
        presumed = np.zeros(labels.shape, bool) if presumed is None else presumed
        return cls(
            Ks, labels, presumed, assign_folds(labels, settings.folds, settings.seed, groups)
        )

    def solve(
        self, tag: int, settings: Sequence[Setting], tol: float, without_fold: int = -1
    ) -> list[Solution]:
        y = (self.labels[:, tag] * (self.folds[:, tag] != without_fold)).astype(np.float64)
        solutions = self._solve(tag, y, settings, tol)
        if self.hidden is None or self.doubtful is None or not self.hidden[tag]:
            return solutions
        # Each fold searches with its own machine, so that its held-out scores stay honest.
        candidates, count = np.flatnonzero(self.doubtful[:, tag] & (y < 0)), (y > 0).sum()
        count = min(count * self.hidden[tag], (len(candidates) - 1) / _DROPPED)
        for i, (setting, first) in enumerate(zip(settings, solutions, strict=True)):
            ranked, guess = candidates[np.argsort(-first.scores[candidates])], y.copy()
            guess[ranked[: int(_DROPPED * count)]] = UNKNOWN
            guess[ranked[: int(_TAKEN * count)]] = YES
            solutions[i] = self._solve(tag, guess, [setting._replace(trust=_SECOND_TRUST)], tol)[0]
        return solutions

    def _solve(
        self, tag: int, y: Floats, settings: Sequence[Setting], tol: float
    ) -> list[Solution]:
        problems = []
        for p, C, trust in settings:
            # Equal weights sum to M^(1 - 1/p). Dividing by that gives C one meaning for every p.
            costs = C * self.Ks.shape[0] ** (1 / p - 1) * np.where(self.presumed[:, tag], trust, 1)
            problems.append((SquaredHinge(y, costs * np.abs(y)), Lp(p)))
        return list(solve_in_turn(self.Ks, problems, tol))

    @property
    def tasks(self) -> list[tuple[int, int]]:
        """Each (tag, fold) that holds pictures."""
        pairs = product(range(self.labels.shape[1]), range(self.folds.max() + 1))
        return [(tag, fold) for tag, fold in pairs if (self.folds[:, tag] == fold).any()]

    def hold_out(
        self, settings: list[Setting], progress: Progress, description: str
    ) -> dict[Setting, Floats]:
        """Return out-of-fold scores for each setting."""
        path = sorted(settings, key=lambda s: (-s.p, s.C, s.trust))  # each warms up the next
        scores: dict[Setting, Floats] = {s: np.zeros(self.labels.shape) for s in settings}

        def fill(task: tuple[int, int]) -> None:
            tag, fold = task
            out = self.folds[:, tag] == fold
            for setting, solution in zip(
                path, self.solve(tag, path, SEARCH_TOL, fold), strict=True
            ):
                scores[setting][out, tag] = solution.scores[out]

        tasks = self.tasks
        for _ in progress(on_all_cores(fill, tasks), description, len(tasks)):
            pass
        return scores

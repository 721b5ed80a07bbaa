"""The MKL problem of each tag, solved whole or fold by fold.

The loss is the squared hinge, which ranks a tag's hardest examples better than the hinge does.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Self

import numpy as np

from mklkernels import Features
from mklkernels.arrays import Bools, Floats, Ints
from mklkernels.folds import assign_folds
from mklkernels.losses import SquaredHinge
from mklkernels.norms import Lp
from mklkernels.solvers import Solution, solve_in_turn
from mklkernels.solvers.placing import solve_each
from mklvision.base.cache import key_of
from mklvision.base.progress import Progress
from mklvision.base.settings import TrainingSettings
from mklvision.labels.answers import UNKNOWN, YES
from mklvision.labels.dataset import Labels
from mklvision.model.parameters import Setting
from mklvision.views.jobs import Arrays, checksum, resumably

SEARCH_TOL, FINAL_TOL = 1e-2, 1e-3

# Of as many best-scoring doubtful pictures as a tag has hidden examples, this share becomes a yes
# and up to that share unknown. What is then still presumed has the third as its trust.
_TAKEN, _DROPPED, _SECOND_TRUST = 0.8, 1.3, 0.3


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
        # Each fold searches with its own classifier, so that its held-out scores stay honest.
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

        def score(task: tuple[int, int]) -> Arrays:
            tag, fold = task
            out = self.folds[:, tag] == fold
            return {"scores": [s.scores[out] for s in self.solve(tag, path, SEARCH_TOL, fold)]}

        tasks = self.tasks
        results = progress(self._each(score, tasks, path), description, len(tasks))
        for (tag, fold), result in zip(tasks, results, strict=True):
            for setting, values in zip(path, result["scores"], strict=True):
                scores[setting][self.folds[:, tag] == fold, tag] = values
        return scores

    def fit(self, setting: Setting, progress: Progress) -> tuple[Floats, Floats, Floats]:
        """Return every tag's weights, bias and β, with the tag as their first axis."""

        def solve(tag: int) -> Arrays:
            solution = self.solve(tag, [setting], FINAL_TOL)[0]
            return {"weights": solution.weights, "bias": [solution.bias], "coef": solution.coef}

        tags = range(self.labels.shape[1])
        results = list(progress(self._each(solve, tags, [setting]), "Learning tags", len(tags)))
        weights, bias, coef = (
            np.array([r[k] for r in results]) for k in ("weights", "bias", "coef")
        )
        return weights, bias[:, 0], coef

    def _each[Item](
        self, solve: Callable[[Item], Arrays], tasks: Sequence[Item], settings: list[Setting]
    ) -> Iterator[Arrays]:
        return resumably(
            lambda: key_of(self._content, settings), partial(solve_each, self.Ks, solve), tasks
        )

    @cached_property
    def _content(self) -> list[str]:
        Ks = self.Ks.dense if isinstance(self.Ks, Features) else self.Ks
        arrays = Ks, self.labels, self.presumed, self.folds, self.hidden, self.doubtful
        return [checksum(array) for array in arrays if array is not None]

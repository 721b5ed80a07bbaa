"""Searching for the cheapest views whose cross-validated accuracy still holds."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mklkernels.arrays import Floats
from mklkernels.workers import spread
from mklvision.base.progress import Progress
from mklvision.labels.answers import UNKNOWN, YES
from mklvision.learning.metrics import average_precision, likeliest_is_right
from mklvision.learning.preparation import Prepared
from mklvision.learning.problem import SEARCH_TOL, Problem
from mklvision.model.calibration import calibrate
from mklvision.model.parameters import Setting
from mklvision.pruning.costs import Costs

Views = frozenset[str]

_WORTH_IT = 0.03  # of the time for a picture


@dataclass(frozen=True)
class Step:
    """One set of views that was tried."""

    views: list[str]
    accuracy: float
    """Cross-validated: accuracy where each picture has one tag, else mAP."""
    seconds: float
    """For one picture, on one core."""
    kept: bool
    every: int
    """One dense patch in this many is described."""


class _Tried(NamedTuple):
    accuracy: float
    loss: float
    weights: dict[str, float]
    """Each view's mean share."""
    parts: dict[str, Floats]
    """Each view's part of the held-out scores."""
    scores: Floats


class Search:
    def __init__(
        self,
        prepared: Prepared,
        setting: Setting,
        costs: Costs,
        tolerance: float,
        progress: Progress,
    ) -> None:
        self._setting, self._progress = setting, progress
        self._start_from(prepared, costs)
        classes = likeliest_is_right(self._tags, 1.0 * self._labels, self._labels) is not None
        self.measure = "accuracy" if classes else "mAP"
        self._enough = self._whole.accuracy - tolerance - 1e-9
        self.steps = [self._step(frozenset(self._names), self._whole, True)]

    def thinned(self, prepared: Prepared, costs: Costs) -> Search:
        """Try all views on fewer patches. Return the search to go on with: that one, or this."""
        other = copy.copy(self)  # it shares the steps
        other._start_from(prepared, costs)
        holds = other._whole.accuracy >= self._enough
        self.steps.append(other._step(frozenset(self._names), other._whole, holds))
        return other if holds else self

    def _start_from(self, prepared: Prepared, costs: Costs) -> None:
        dataset, self.config, self._costs = prepared.collection.dataset, prepared.config, costs
        self._labels, self._tags = dataset.presumed_labels(), list(dataset.tags)
        self._Ks, self._names = prepared.basis.Ks, list(prepared.basis.kernels)
        presumed, training = self._labels != dataset.human_labels, prepared.config.training
        self._problem = Problem.of(self._Ks, self._labels, training, presumed, prepared.groups)
        self._whole: _Tried = self._try(frozenset(self._names))

    def downward(self) -> Views:
        """Remove what does least for its cost, for as long as accuracy holds."""
        return self._shrink(frozenset(self._names), self._whole)

    def upward(self) -> Views:
        """Add what gains most for its cost until accuracy is reached, then drop what is spare."""
        views: Views = frozenset()
        loss = calibrate(np.zeros(self._labels.shape), self._labels).loss
        best, best_tried, cost = frozenset(self._names), self._whole, self._costs.of
        while True:
            rates: dict[Views, tuple[float, _Tried]] = {}
            for more in sorted((views | {n} for n in self._names if n not in views), key=cost):
                if cost(more) >= cost(best):
                    break
                if (tried := self._try(more)).accuracy >= self._enough:
                    best, best_tried = more, tried
                else:
                    rates[more] = (loss - tried.loss) / (cost(more) - cost(views) + 1e-6), tried
            if not rates:
                break
            views = max(rates, key=lambda more: rates[more][0])
            loss = rates[views][1].loss
            self.steps.append(self._step(views, rates[views][1], False))
        if best_tried is not self._whole:
            self.steps.append(self._step(best, best_tried, True))
        return self._shrink(best, best_tried)

    def _shrink(self, views: Views, tried: _Tried) -> Views:
        needed: list[Views] = []
        while True:
            for bundle in self._removals(views, tried):
                if any(bundle >= failed for failed in needed):
                    continue
                fewer = self._try(views - bundle)
                self.steps.append(self._step(views - bundle, fewer, fewer.accuracy >= self._enough))
                if self.steps[-1].kept:
                    views, tried = views - bundle, fewer
                    break
                needed.append(bundle)
            else:
                return views

    def _removals(self, views: Views, tried: _Tried) -> Iterator[Views]:
        """Yield what could go, least harm for the time saved first.

        Harm is a view's share of the weight, plus its share of the sensitivity: the rise in the
        held-out loss when its part of the scores is taken away.
        """
        cost = self._costs.of
        # Views that save next to nothing are not worth any accuracy.
        saved = {b: cost(views) - cost(views - b) for b in self._costs.bundles(views) if b != views}
        saved = {bundle: s for bundle, s in saved.items() if s >= _WORTH_IT * cost(views)}
        rises = {
            name: max(calibrate(tried.scores - part, self._labels).loss - tried.loss, 0)
            for name, part in tried.parts.items()
        }
        harms = {n: tried.weights[n] + rises[n] / (sum(rises.values()) or 1) for n in views}
        yield from sorted(saved, key=lambda b: (sum(harms[n] for n in b) / saved[b], sorted(b)))

    def _try(self, views: Views) -> _Tried:
        chosen = [m for m, name in enumerate(self._names) if name in views]
        Ks = self._Ks if len(chosen) == len(self._Ks) else self._Ks[chosen]
        problem = replace(self._problem, Ks=Ks)
        scores, parts = np.zeros(self._labels.shape), np.zeros((len(Ks), *self._labels.shape))

        setting = self._setting

        def solve(task: tuple[int, int]) -> tuple[Floats, Floats, Floats]:
            tag, fold = task
            out = problem.folds[:, tag] == fold
            solution = problem.solve(tag, [setting], SEARCH_TOL, fold)[0]
            used, weights = np.flatnonzero(solution.coef), solution.weights
            own = np.array([solution.coef[used].astype(np.float32) @ K[used] for K in Ks])
            return solution.scores[out], (own.T * weights)[out].T, weights / weights.sum()

        tasks, shares = problem.tasks, []
        results = self._progress(spread(solve, tasks), f"Trying {len(Ks)} views", len(tasks))
        for (tag, fold), result in zip(tasks, results, strict=True):
            out = problem.folds[:, tag] == fold
            scores[out, tag], parts[:, out, tag], share = result
            shares.append(share)
        calibration, names = calibrate(scores, self._labels), [self._names[m] for m in chosen]
        logits = calibration.logits(scores)
        right = likeliest_is_right(self._tags, logits, self._labels)
        columns = zip(scores.T, self._labels.T, strict=True)
        aps = [average_precision(s[y != UNKNOWN], y[y != UNKNOWN] == YES) for s, y in columns]
        return _Tried(
            float(np.mean(aps if right is None else right)),
            calibration.loss,
            dict(zip(names, np.mean(shares, axis=0).tolist(), strict=True)),
            dict(zip(names, parts, strict=True)),
            scores,
        )

    def _step(self, views: Views, tried: _Tried, kept: bool) -> Step:
        names = [name for name in self._names if name in views]
        return Step(names, tried.accuracy, self._costs.of(views), kept, self.config.dense.every)

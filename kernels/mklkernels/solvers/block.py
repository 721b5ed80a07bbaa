"""Some rows of the linear-time solver, with their β. What grows with their number stays here."""

from typing import NamedTuple

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklkernels.compiled import compiled_sums
from mklkernels.losses import Loss
from mklkernels.parallel import stop_if_abandoned
from mklkernels.solvers.features import Features
from mklkernels.solvers.interior import solve_box_qp
from mklkernels.solvers.machine import WORK_PER_CALL, Coefficients
from mklkernels.solvers.smo import pulls


class Swept(NamedTuple):
    w: Floats
    widest: float
    """The most that any β wanted to move."""


class Block(Coefficients):
    """A model is a vector with the bias as its last entry. So are sums: Φᵀβ, then Σβ."""

    def __init__(self, features: Features) -> None:
        n = features.shape[1]
        super().__init__(n, np.zeros(len(features.owners)))
        self._features, self._rng = features, np.random.default_rng(0)
        self._scores: Floats = np.zeros(n)

    def move(self, beta: Floats) -> None:
        self._features.add_rows(beta - self.beta, self.images)
        self.beta = beta

    def sums(self) -> Floats:
        return np.append(self.images, self.beta.sum())

    def take_on(self, loss: Loss, factor: float) -> Floats:
        self.start(loss, factor)
        return self.sums()

    def sweep(self, theta: Floats, w: Floats, last_widest: float | None) -> Swept:
        """Pass over the active rows once. With no `last_widest`, a round begins."""
        features, bias, w = self._features, w[-1:].astype(float), w[:-1].astype(np.float32)
        if last_widest is None:
            self._begin()
        else:
            self._narrow(last_widest)
        weights, model = features.column_weights(theta).astype(np.float32), self._model
        scratch, stride = np.zeros_like(w), WORK_PER_CALL // (3 * features.row_length) + 1
        self._rng.shuffle(active := self._active)
        self._pull = pull = np.empty(len(active))
        for first in range(0, len(active), stride):
            stop_if_abandoned()
            _sweep(
                features.dense, features.counted, weights, w, bias, scratch, self._diagonal,
                self._slopes, model.curvature, self._next, model.lower, model.upper,
                self.loss.epsilon, active[first : first + stride], pull[first : first + stride],
            )  # fmt: skip
        return Swept(np.append(w, bias), float(pull.max(initial=0)))

    def end_round(self, last_widest: float) -> tuple[Floats, int]:
        """Return the sums, and how many rows are still active."""
        self._narrow(last_widest)
        self.move(self._next)
        return self.sums(), len(self._active)

    def solve_directly(self, theta: Floats, w: Floats) -> Floats:
        """Coordinate steps crawl with a large C. One more variable, -Σβ, stands for the bias."""
        if not len(chosen := self._active):
            return self.sums()
        some, beta = self._features.take(chosen), self.beta.copy()
        self._scores[chosen] = some.times(w[:-1]) + w[-1]
        model = self.loss.around(beta, self._scores)
        H = np.pad(some.combined(theta), (0, 1)) + np.diag(np.append(model.curvature[chosen], 1))
        extended = [
            np.append(values[chosen], last)
            for values, last in (
                (model.slope - self._scores, 0), (beta, 0),
                (model.lower, -np.inf), (model.upper, np.inf),
            )
        ]  # fmt: skip
        g, start, lower, upper = extended
        beta[chosen] = solve_box_qp(H, g, start, lower, upper, self.loss.epsilon)[:-1]
        self.move(beta)
        return self.sums()

    def assess(self, w: Floats) -> tuple[float, float]:
        """Return these rows' cost and gain."""
        self._scores = self._features.times(w[:-1]) + w[-1]
        return self.loss.cost(self._scores, w[-1]), self.loss.gain(self.beta)

    def state(self) -> tuple[Floats, Floats]:
        return self.beta, self._scores.copy()

    def _begin(self) -> None:
        self._next = beta = self.beta.copy()
        self._model = model = self.loss.around(beta, self._scores)
        # The last scores are for another θ, but near enough to say which samples can matter.
        pull = pulls(model.slope - self._scores, beta, model.lower, model.upper, self.loss.epsilon)
        self._active: Ints = np.flatnonzero(pull > -0.3 * self.loss.spread)
        self._slopes, self._diagonal = model.slope.copy(), np.zeros(len(beta))

    def _narrow(self, widest: float) -> None:
        self._active = self._active[self._pull > -widest / 2]  # those held firmly sit out


@compiled_sums
def _sweep(
    dense: Floats, counted: Ints, weights: Floats, w: Floats, bias: Floats, scratch: Floats,
    diagonal: Floats, slopes: Floats, curvature: Floats, beta: Floats, lower: Floats, upper: Floats,
    epsilon: float, order: Ints, pull: Floats,
) -> None:  # fmt: skip
    """Maximise over each β of `order` in turn, and note in `pull` how much it wanted to move."""
    width = dense.shape[1]
    table, table_weights = w[width:], weights[width:]
    for r in range(len(order)):
        i = order[r]
        x, columns, output = dense[i], counted[i], np.float32(0)
        for k in range(width):
            output += x[k] * w[k]
        for k in range(len(columns)):
            output += table[columns[k]]
        g = slopes[i] - output - bias[0]
        rise = g - (epsilon if beta[i] >= 0 else -epsilon) if beta[i] < upper[i] else -np.inf
        fall = -g - (epsilon if beta[i] <= 0 else -epsilon) if beta[i] > lower[i] else -np.inf
        pull[r] = max(rise, fall)
        if pull[r] <= 0:
            continue
        if diagonal[i] == 0:  # needed only for the few samples that ever move
            length = np.float32(1)
            for k in range(width):
                length += x[k] * x[k] * weights[k]
            for k in range(len(columns)):
                scratch[columns[k]] += table_weights[columns[k]]
            for k in range(len(columns)):
                length += scratch[columns[k]]
            for k in range(len(columns)):
                scratch[columns[k]] = 0
            diagonal[i] = length + curvature[i]
        aim = beta[i] + g / diagonal[i]
        aim = np.sign(aim) * max(abs(aim) - epsilon / diagonal[i], 0.0)
        aim = min(max(aim, lower[i]), upper[i])
        step, beta[i] = aim - beta[i], aim
        slopes[i] -= curvature[i] * step
        bias[0] += step
        short = np.float32(step)
        for k in range(width):
            w[k] += short * weights[k] * x[k]
        for k in range(len(columns)):
            table[columns[k]] += short * table_weights[columns[k]]

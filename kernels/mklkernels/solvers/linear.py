"""The linear-time solver: dual coordinate descent (Hsieh et al., ICML 2008) on explicit features.

`K_beta` holds Φᵀβ. One β moves at a time, so Σβ cannot be held at zero. As in LIBLINEAR the bias is
regularised instead: the primal gains ½b², the dual loses ½(Σβ)², and the gap is that problem's.
"""

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklkernels.compiled import compiled_sums
from mklkernels.parallel import stop_if_abandoned
from mklkernels.solvers.features import Features
from mklkernels.solvers.inner import WORK_PER_CALL, Fit, InnerSolver
from mklkernels.solvers.interior import solve_box_qp
from mklkernels.solvers.smo import kkt_violations

_PASSES = 30
_LARGEST_BLOCK = 400


class LinearSolver(InnerSolver):
    def __init__(self, features: Features) -> None:
        self._features = features
        n = features.shape[1]
        super().__init__(n, np.zeros(len(features.owners)), features.sizes, features.constant)
        self._scores: Floats = np.zeros(n)
        self._rng = np.random.default_rng(0)

    def move(self, beta: Floats) -> None:
        self._features.add_rows(beta - self.beta, self.K_beta)
        self.beta = beta

    def improve(self, theta: Floats, tol: float) -> None:
        features, beta, epsilon = self._features, self.beta.copy(), self.loss.epsilon
        model = self.loss.around(beta, self._scores)
        # The last scores are for another θ, but near enough to say which samples can matter.
        violations = kkt_violations(
            model.slope - self._scores, beta, model.lower, model.upper, epsilon
        )
        active = np.flatnonzero(violations > -0.3 * self.loss.spread)
        weights = features.column_weights(theta)
        w, bias = (weights * self.K_beta).astype(np.float32), np.array([beta.sum()])
        slopes, diagonal = model.slope.copy(), np.zeros(len(beta))
        scratch, stride = (
            np.zeros(len(w), np.float32),
            WORK_PER_CALL // (3 * features.row_length) + 1,
        )
        weights = weights.astype(np.float32)
        for _ in range(_PASSES):
            self._rng.shuffle(active)
            violations = np.empty(len(active))
            for first in range(0, len(active), stride):
                stop_if_abandoned()
                _sweep(
                    features.dense, features.counted, weights, w, bias, scratch, diagonal, slopes,
                    model.curvature, beta, model.lower, model.upper, epsilon,
                    active[first : first + stride], violations[first : first + stride],
                )  # fmt: skip
            widest = violations.max(initial=0)
            if widest <= tol:
                break
            active = active[violations > -widest / 2]  # those held firmly at a bound sit out
        self.move(beta)
        if widest > 3 * tol and len(active) <= _LARGEST_BLOCK:
            self._solve_directly(theta, active)

    def _solve_directly(self, theta: Floats, chosen: Ints) -> None:
        """Coordinate steps crawl with a large C. One more variable, -Σβ, stands for the bias."""
        some, beta = self._features.take(chosen), self.beta.copy()
        self._scores[chosen] = some.times(some.column_weights(theta) * self.K_beta) + beta.sum()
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

    def quadratic_forms(self) -> Floats:
        return self._features.sum_by_kernel(self.K_beta**2)

    def assess(self, theta: Floats) -> Fit:
        bias, quadratic_forms = float(self.beta.sum()), self.quadratic_forms()
        self._scores = (
            self._features.times(self._features.column_weights(theta) * self.K_beta) + bias
        )
        primal = (float(theta @ quadratic_forms) + bias**2) / 2 + self.loss.cost(self._scores, bias)
        gain = self.loss.gain(self.beta) - bias**2 / 2
        return Fit(theta, self.beta, bias, self._scores.copy(), quadratic_forms, gain, primal)


@compiled_sums
def _sweep(
    dense: Floats, counted: Ints, weights: Floats, w: Floats, bias: Floats, scratch: Floats,
    diagonal: Floats, slopes: Floats, curvature: Floats, beta: Floats, lower: Floats, upper: Floats,
    epsilon: float, order: Ints, violations: Floats,
) -> None:  # fmt: skip
    """Maximise over each β of `order` in turn, and note its KKT violation in `violations`."""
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
        violations[r] = max(rise, fall)
        if violations[r] <= 0:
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

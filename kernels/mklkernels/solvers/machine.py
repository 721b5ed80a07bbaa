"""The inner solver: a kernel machine on Σ θ_m K_m that stays warm while θ changes.

It keeps `outputs[m] = K_m β` in float64, updated from the rows whose β changed. Every figure that
it reports comes from those, so the duality gap is exact whatever the steps' own precision.
"""

from dataclasses import dataclass

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklkernels.compiled import compiled_sums
from mklkernels.losses import Loss, Quadratic
from mklkernels.parallel import stop_if_abandoned
from mklkernels.solvers.interior import solve_box_qp
from mklkernels.solvers.smo import CONVERGED, NEEDS_ROW, OUT_OF_STEPS, find_bias, smo

_LARGEST_BLOCK = 1500
_WORK_PER_CALL = 100_000_000  # kernel entries; about a tenth of a second, so Ctrl-C is noticed


@dataclass(frozen=True)
class Fit:
    """The machine's state for one θ. `primal` and `dual` bound the value of that fixed kernel."""

    theta: Floats
    beta: Floats
    bias: float
    scores: Floats
    forms: Floats  # βᵀK_mβ
    gain: float
    primal: float

    @property
    def dual(self) -> float:
        return self.gain - float(self.theta @ self.forms) / 2


class Machine:
    """Solves for β on kernels `Ks` of shape (n_kernels, n, n), which it never copies."""

    def __init__(self, Ks: Floats) -> None:
        n_kernels, n, _ = Ks.shape
        self.Ks = Ks
        self.diagonals = Ks.diagonal(axis1=1, axis2=2).astype(np.float64)
        self.sizes = np.abs(self.diagonals).mean(axis=1)
        self.beta: Floats = np.zeros(n)
        self.outputs = np.zeros((n_kernels, n))
        self._rows = np.empty((n, n), np.float32)  # memory is taken only as rows are written
        self._slots = np.zeros(n + 1, np.int64)
        self._rows_theta: Floats = np.zeros(n_kernels)

    def start(self, loss: Loss, factor: float = 1.0) -> None:
        """Take on a loss, from as near `factor` times the present β as it allows."""
        self.loss = loss
        self.beta = self.beta * factor
        self.outputs *= factor
        self.move(loss.feasible(self.beta))

    def fit(self, theta: Floats, tol: float) -> Fit:
        """Improve β for θ, until no slope is more than `tol` from optimal or the steps run out."""
        n = len(self.beta)
        self._choose_rows(theta)
        model, gradient = self._expand(theta)
        g = gradient.astype(np.float32)
        diagonal = (self._rows_theta @ self.diagonals + model.curvature).astype(np.float32)
        weights, beta = self._rows_theta.astype(self.Ks.dtype), self.beta.copy()
        budget = 100 * n + 10_000
        while budget > 0:
            stop_if_abandoned()
            status, steps, _ = smo(
                self.Ks, weights, diagonal, self._rows, self._slots, g, model.curvature, beta,
                model.lower, model.upper, self.loss.epsilon, tol,
                min(budget, _WORK_PER_CALL // (n * len(theta)) + 1),
            )  # fmt: skip
            budget -= steps
            if status in (CONVERGED, NEEDS_ROW):
                break
        self.move(beta)
        if status == OUT_OF_STEPS:
            self._solve_hardest(theta)
        return self.assess(theta)

    def assess(self, theta: Floats) -> Fit:
        """Return the present β's figures for θ."""
        loss, beta = self.loss, self.beta
        outputs = theta @ self.outputs
        slope = loss.around(beta, outputs).slope
        bias = find_bias(slope - outputs, beta, loss.lower, loss.upper, loss.epsilon)
        scores, forms = outputs + bias, self.outputs @ beta
        primal = float(theta @ forms) / 2 + loss.cost(scores, bias)
        return Fit(theta, beta, bias, scores, forms, loss.gain(beta), primal)

    def _expand(self, theta: Floats) -> tuple[Quadratic, Floats]:
        """Return the loss's model at the present β, and the dual's gradient there."""
        outputs = theta @ self.outputs
        model = self.loss.around(self.beta, outputs)
        gradient = model.slope - outputs
        # Centred, the slopes that matter are near zero, where float32 is finest.
        gradient -= find_bias(gradient, self.beta, model.lower, model.upper, self.loss.epsilon)
        return model, gradient

    def _solve_hardest(self, theta: Floats) -> None:
        """Solve exactly for the β that are free or nearest to leaving their bounds."""
        model, g = self._expand(theta)
        beta = self.beta.copy()
        pull = np.where(beta <= model.lower, g, np.where(beta >= model.upper, -g, np.abs(g)))
        movable = np.flatnonzero(model.lower < model.upper)
        chosen = np.sort(movable[np.argsort(-pull[movable])[:_LARGEST_BLOCK]])
        H = np.diag(model.curvature[chosen])
        for weight, K in zip(theta, self.Ks, strict=True):
            H += weight * K[np.ix_(chosen, chosen)].astype(np.float64)
        beta[chosen] = solve_box_qp(
            H, g[chosen], beta[chosen], model.lower[chosen], model.upper[chosen]
        )
        self.move(beta)

    def _choose_rows(self, theta: Floats) -> None:
        """Keep the combined rows of an earlier θ while they are close enough to steer by.

        Steps still gain when the true kernel is less than twice the one that they assume.
        """
        old = self._rows_theta
        drift = np.abs(theta - old) @ self.sizes
        if (theta > 1.6 * old).any() or drift >= 0.1 * (theta @ self.sizes):
            self._rows_theta = theta
            self._slots[:-1], self._slots[-1] = -1, 0

    def move(self, beta: Floats) -> None:
        """Set β, and bring the outputs up to date."""
        changed = np.flatnonzero(beta != self.beta)
        change = beta - self.beta
        stride = _WORK_PER_CALL * 4 // self.outputs.size + 4
        for first in range(0, len(changed), stride):
            stop_if_abandoned()
            _add_rows(self.Ks, changed[first : first + stride], change, self.outputs)
        self.beta = beta


@compiled_sums
def _add_rows(Ks: Floats, rows: Ints, factors: Floats, outputs: Floats) -> None:
    """Add factors[i] K_m[i] to outputs[m], for every i in `rows`."""
    whole = len(rows) // 4 * 4
    for m in range(len(Ks)):
        K, out = Ks[m], outputs[m]
        for r in range(0, whole, 4):
            i0, i1, i2, i3 = rows[r], rows[r + 1], rows[r + 2], rows[r + 3]
            a, b, c, d = K[i0], K[i1], K[i2], K[i3]
            f0, f1, f2, f3 = factors[i0], factors[i1], factors[i2], factors[i3]
            for k in range(len(out)):
                out[k] += f0 * a[k] + f1 * b[k] + f2 * c[k] + f3 * d[k]
        for r in range(whole, len(rows)):
            a, f0 = K[rows[r]], factors[rows[r]]
            for k in range(len(out)):
                out[k] += f0 * a[k]

"""The closed-form weight update (Kloft et al., JMLR 12, 2011), with Anderson acceleration.

For fixed w_m = θ_m Σ β_i φ_m(x_i), the best θ minimises Σ ‖w_m‖² / θ_m, and ‖w_m‖² = θ_m² βᵀK_mβ.
Repeating that is a slow fixed-point iteration, so the last few updates of log θ are extrapolated
(Walker and Ni, SIAM J. Numer. Anal. 49, 2011).
"""

import numpy as np

from mklkernels.arrays import Bools, Floats
from mklkernels.compiled import compiled
from mklkernels.norms import Norm, to_unit_norm
from mklkernels.solvers.inner import Fit, InnerSolver

_MEMORY = 5
_BOLDNESS = 0.6  # the update always falls short, so the very first goes this much further
_LOWEST = 1e-12  # a weight of zero could never grow again


class Alternating:
    def __init__(self, inner: InnerSolver, norm: Norm) -> None:
        self._norm = norm
        self._points: list[Floats] = []
        self._updates: list[Floats] = []
        self._best: Fit | None = None
        self._reach = 2.0
        self._bold = True

    def propose(self, fit: Fit) -> Floats:
        """Return the next θ."""
        if self._best is not None and len(self._points) > 1 and fit.dual > self._best.primal:
            fit, self._points, self._updates = self._best, [], []  # it overshot: go back
            self._reach = max(self._reach / 2, 0.25)
        elif self._best is None or fit.primal < self._best.primal:
            self._best = fit
        theta: Floats = np.maximum(fit.theta, _LOWEST * fit.theta.max())
        if not (fit.quadratic_forms > 0).any():
            return theta
        point = np.log(theta)
        update = np.log(
            self._scaled(self._norm.best_weights(theta**2 * np.maximum(fit.quadratic_forms, 0)))
        )
        if (revived := self._revived(fit, update > point)) is not None:
            self._points, self._updates, self._best = [], [], None
            return revived
        self._points = [*self._points[-_MEMORY:], point]
        self._updates = [*self._updates[-_MEMORY:], update]
        if len(self._points) == 1:
            jump, self._bold = _BOLDNESS * (update - point) * self._bold, False
            return self._scaled(np.exp(update + np.clip(jump, -self._reach, self._reach)))

        jump = _extrapolate(
            np.array(self._points), np.array(self._updates), fit.quadratic_forms, self._reach
        )
        return self._scaled(np.exp(update + jump))

    def _revived(self, fit: Fit, growing: Bools) -> Floats | None:
        """Lift weights that died too early, if they are what keeps the gap open.

        Near p = 1 they would otherwise grow back by a fraction of a percent a round.
        """
        if fit.theta.min() >= 1e-3 * fit.theta.max():
            return None
        quadratic_forms = np.maximum(fit.quadratic_forms, 0)
        margin = float(fit.theta @ quadratic_forms)
        dead = (
            growing
            & (fit.theta * quadratic_forms < 1e-4 * margin)
            & (fit.theta < 1e-3 * fit.theta.max())
        )
        if (
            dead.any()
            and self._norm.dual(quadratic_forms * ~dead) - margin
            < (self._norm.dual(quadratic_forms) - margin) / 2
        ):
            return self._scaled(np.where(dead, 3e-3 * fit.theta.max(), fit.theta))
        return None

    def _scaled(self, theta: Floats) -> Floats:
        return to_unit_norm(theta, self._norm, _LOWEST)


@compiled
def _extrapolate(points: Floats, updates: Floats, quadratic_forms: Floats, reach: float) -> Floats:
    """Return the change to the last update that would best cancel its residual, within `reach`.

    Each kernel counts by its share of the margin, so that dying weights do not lead. The least
    squares are solved by Gram-Schmidt, newest difference first.
    """
    last, M = len(points) - 1, len(quadratic_forms)
    residual, jump = np.empty(M), np.zeros(M)
    changes, moves = np.empty((last, M)), np.empty((last, M))
    for m in range(M):
        share = np.sqrt(np.exp(updates[last, m]) * max(quadratic_forms[m], 0.0))
        residual[m] = (updates[last, m] - points[last, m]) * share
        for k in range(last):
            changes[k, m] = residual[m] - (updates[k, m] - points[k, m]) * share
            moves[k, m] = updates[k, m] - updates[last, m]
    for k in range(last - 1, -1, -1):
        length = _dot(changes[k], changes[k])
        for j in range(last - 1, k, -1):
            overlap = _dot(changes[k], changes[j]) / (_dot(changes[j], changes[j]) + 1e-300)
            for m in range(M):
                changes[k, m] -= overlap * changes[j, m]
                moves[k, m] -= overlap * moves[j, m]
        mix = _dot(changes[k], residual) / (_dot(changes[k], changes[k]) + 1e-6 * length + 1e-300)
        for m in range(M):
            jump[m] += mix * moves[k, m]
    along = 0.0
    for m in range(M):
        step = updates[last, m] - points[last, m]
        along += (step + jump[m]) * step * np.exp(updates[last, m]) * max(quadratic_forms[m], 0.0)
    for m in range(M):  # a jump that would reverse the update is turned around
        jump[m] = min(max(-jump[m] if along < 0 else jump[m], -reach), reach)
    return jump


@compiled
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for m in range(len(a)):
        total += a[m] * b[m]
    return total

"""The closed-form weight update (Kloft et al., JMLR 12, 2011), with Anderson acceleration.

For fixed w_m = θ_m Σ β_i φ_m(x_i), the best θ minimises Σ ‖w_m‖² / θ_m, and ‖w_m‖² = θ_m² βᵀK_mβ.
Repeating that is a slow fixed-point iteration, so the last few updates of log θ are extrapolated
(Walker and Ni, SIAM J. Numer. Anal. 49, 2011).
"""

import numpy as np

from mklkernels.arrays import Bools, Floats
from mklkernels.norms import Norm, to_unit_norm
from mklkernels.solvers.machine import Fit, Machine

_MEMORY = 5
_LOWEST = 1e-12  # a weight of zero could never grow again


class Alternating:
    def __init__(self, machine: Machine, norm: Norm) -> None:
        self._norm = norm
        self._points: list[Floats] = []
        self._updates: list[Floats] = []
        self._best: Fit | None = None
        self._reach = 2.0

    def propose(self, fit: Fit) -> Floats:
        """Return the next θ."""
        if self._best is not None and len(self._points) > 1 and fit.dual > self._best.primal:
            fit, self._points, self._updates = self._best, [], []  # it overshot: go back
            self._reach = max(self._reach / 2, 0.25)
        elif self._best is None or fit.primal < self._best.primal:
            self._best = fit
        theta = np.maximum(fit.theta, _LOWEST * fit.theta.max())
        point = np.log(theta)
        update = np.log(self._scaled(self._norm.best_weights(theta**2 * np.maximum(fit.forms, 0))))
        if (revived := self._revived(fit, update > point)) is not None:
            self._points, self._updates, self._best = [], [], None
            return revived
        self._points = [*self._points[-_MEMORY:], point]
        self._updates = [*self._updates[-_MEMORY:], update]
        if len(self._points) == 1:
            return np.exp(update)

        # Each kernel counts by its share of the margin, so that dying weights do not lead.
        share = np.sqrt(np.exp(update) * np.maximum(fit.forms, 0))
        updates = np.array(self._updates)
        residuals = (updates - np.array(self._points)) * share
        changes = residuals[-1] - residuals[:-1]
        gram = changes @ changes.T
        gram += np.diag(1e-6 * gram.diagonal() + 1e-300)
        mix = np.linalg.solve(gram, changes @ residuals[-1])
        jump = mix @ (updates[:-1] - update)
        if (jump + update - point) @ ((update - point) * share**2) < 0:
            jump = -jump
        return self._scaled(np.exp(update + np.clip(jump, -self._reach, self._reach)))

    def _revived(self, fit: Fit, growing: Bools) -> Floats | None:
        """Lift weights that died too early, if they are what keeps the gap open.

        Near p = 1 they would otherwise grow back by a fraction of a percent a round.
        """
        forms = np.maximum(fit.forms, 0)
        margin = float(fit.theta @ forms)
        dead = growing & (fit.theta * forms < 1e-4 * margin) & (fit.theta < 1e-3 * fit.theta.max())
        if (
            dead.any()
            and self._norm.dual(forms * ~dead) - margin < (self._norm.dual(forms) - margin) / 2
        ):
            return self._scaled(np.where(dead, 3e-3 * fit.theta.max(), fit.theta))
        return None

    def _scaled(self, theta: Floats) -> Floats:
        return to_unit_norm(theta, self._norm, _LOWEST)

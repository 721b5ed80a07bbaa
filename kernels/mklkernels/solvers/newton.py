"""Newton steps on the weights (Kloft et al., JMLR 12, 2011), for the hinge loss and Lp norms.

J(θ), the value of the SVM on Σ θ_m K_m, is convex with gradient -½ βᵀK_mβ. While the set F of free
β is the same, its Hessian is Gᵀ K_FF⁻¹ G, with G = (K_m β)_F and the inverse taken on Σβ = 0. Each
step solves that quadratic model on the tangent of the constraint. F does change, so the Hessian is
damped, and more so after a step that went uphill.
"""

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklkernels.norms import Lp, to_unit_norm
from mklkernels.solvers.inner import Fit
from mklkernels.solvers.rows import RowSolver
from mklkernels.solvers.smo import smo

_MOST_FREE = 2500  # beyond this the Hessian comes from a sample of them


class Newton:
    def __init__(self, inner: RowSolver, norm: Lp) -> None:
        self._inner, self._norm = inner, norm
        self._damping = 0.3
        self._base: tuple[Fit, Floats] | None = None

    def propose(self, fit: Fit) -> Floats:
        if self._base is not None and fit.dual > self._base[0].primal:
            self._damping *= 10
        else:
            self._damping = max(self._damping / 3, 1e-6)
            self._base = fit, self._hessian(fit)
        fit, hessian = self._base
        p, theta, quadratic_forms = self._norm.p, fit.theta, np.maximum(fit.quadratic_forms, 0)
        # The closed-form update is the step for this curvature, which is never too small.
        cautious = (quadratic_forms + 1e-9 * quadratic_forms.max()) / (theta + 0.3 * theta.mean())
        normal, lowest = np.ones(len(theta)), np.zeros(len(theta))
        curvature = self._damping * cautious
        if p > 1:
            theta = np.maximum(theta, 1e-9 * theta.max())
            normal, lowest = np.maximum(theta ** (p - 1), 1e-9), theta / 30
            curvature += (
                (p - 1) * np.maximum(quadratic_forms, theta @ quadratic_forms * normal) / 2 / theta
            )
        # In the variables normal × θ, the tangent is a fixed sum, which is what SMO solves for.
        H = (hessian + np.diag(curvature)) / np.outer(normal, normal)
        shares = _solve_with_fixed_sum(
            H, quadratic_forms / 2 / normal, theta * normal, lowest * normal
        )
        return to_unit_norm(shares / normal, self._norm)

    def _hessian(self, fit: Fit) -> Floats:
        from scipy.linalg import LinAlgError, cholesky, solve_triangular

        inner = self._inner
        inside = (fit.beta > inner.loss.lower) & (fit.beta < inner.loss.upper)
        free: Ints = np.flatnonzero(inside)
        free, K = inner.recent_block(free[:: 1 + len(free) // _MOST_FREE])
        if len(free) < 2:
            return np.zeros((len(fit.theta), len(fit.theta)))
        ridge = 1e-6 * K.diagonal().mean() + 1e-30
        while True:
            np.fill_diagonal(K, K.diagonal() + ridge)
            try:
                factor = cholesky(K.T, lower=True, check_finite=False)
                break
            except LinAlgError:
                ridge *= 10
        sides = np.column_stack([inner.K_beta[:, free].T, np.ones(len(free))])
        solved = solve_triangular(factor, sides, lower=True, check_finite=False)
        G, ones = solved[:, :-1], solved[:, -1]
        G = G - np.outer(ones, ones @ G / (ones @ ones))
        return np.asarray(G.T @ G)


def _solve_with_fixed_sum(H: Floats, g: Floats, x: Floats, lowest: Floats) -> Floats:
    n, scale = len(x), float(x @ g) or 1.0
    single = (H / scale).astype(np.float32)
    slots = np.append(np.full(n, -1), 0)
    smo(
        single[None], np.arange(n), np.ones(1, np.float32), single.diagonal().copy(),
        np.empty_like(single), slots, (g / scale - 1).astype(np.float32), np.zeros(n), x, lowest,
        np.full(n, np.inf), 0.0, 1e-8, 300 * n,
    )  # fmt: skip
    return x

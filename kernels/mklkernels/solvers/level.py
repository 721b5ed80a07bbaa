"""Cutting planes with level-set projection (Kloft et al., JMLR 12, 2011; Xu et al., NIPS 2008).

Every β gives a plane gain(β) - ½ θ·(βᵀK_mβ)_m under J(θ), the value of the SVM on Σ θ_m K_m. The
lowest point of all planes is a bound on the optimum, but a wild place to try next. So the best θ so
far is projected onto the set where the planes are below a level between its value and that bound.

Both problems are solved as a sequence of quadratically constrained programs, in which Σ θ^p ≤ 1 is
replaced by its second-order expansion around the last solution.
"""

from collections.abc import Callable

import numpy as np

from mklkernels.arrays import Floats
from mklkernels.norms import Lp, to_unit_norm
from mklkernels.solvers.inner import Fit, InnerSolver

_LEVEL = 0.5  # of the way from the best value down to the bound
_MOST_PLANES = 60
_PROGRAMS = 4

_Objective = Callable[[Floats], tuple[float, Floats]]


class Level:
    def __init__(self, inner: InnerSolver, norm: Lp) -> None:
        self._norm = norm
        self._fits: list[Fit] = []

    def propose(self, fit: Fit) -> Floats:
        fits = [*self._fits, fit]
        gains, slopes = (
            np.array([f.gain for f in fits]),
            np.array([f.quadratic_forms for f in fits]) / 2,
        )
        # A rough β understates J, so each θ tried is valued by the best of all planes.
        heights = gains[:, None] - slopes @ np.array([f.theta for f in fits]).T
        centre = fits[int(heights.max(axis=0).argmin())]
        depths = heights.max(axis=0).min() - (gains - slopes @ centre.theta)
        self._fits = [fits[k] for k in np.argsort(depths)[:_MOST_PLANES]]
        theta = centre.theta

        # Work relative to the centre, in units that make the differences that matter about 1.
        reach = float(np.clip(np.abs(fit.theta - theta).max(), 1e-3 * theta.max(), theta.max()))
        reach = reach if len(fits) > 1 else float(theta.max())
        unit = reach * float(np.ptp(slopes, axis=1).max() + np.abs(slopes).mean()) or 1.0
        planes, depths = slopes * reach / unit, depths / unit

        def lowest(z: Floats) -> tuple[float, Floats]:
            return -float(z[-1]), np.append(np.zeros(len(theta)), -1.0)

        bottom = self._solve(lowest, theta, reach, planes, depths, (0.0, np.inf), theta)
        drop = _LEVEL * max(float((depths + planes @ (bottom - theta) / reach).min()), 0.0)

        def nearest(z: Floats) -> tuple[float, Floats]:
            return float(z[:-1] @ z[:-1]) / 2, np.append(z[:-1], 0.0)

        return self._solve(nearest, theta, reach, planes, depths, (drop, drop), theta)

    def _solve(
        self, objective: _Objective, centre: Floats, reach: float, planes: Floats, depths: Floats,
        drops: tuple[float, float], theta: Floats,
    ) -> Floats:  # fmt: skip
        """Optimise over z = (step, drop), for θ = centre + reach × step.

        Every plane must lie at least `drop` below the centre's value at θ.
        """
        from scipy.optimize import minimize

        p, matrix = self._norm.p, np.column_stack([planes, -np.ones(len(planes))])
        below = {"type": "ineq", "fun": lambda z: depths + matrix @ z, "jac": lambda z: matrix}
        for _ in range(1 if p in (1, 2) else _PROGRAMS):  # for 1 and 2 the expansion is exact
            at = np.maximum(theta, 1e-6 * theta.max() * (p > 1))
            slope = at ** (p - 1)
            bend = (p - 1) * at ** (p - 2) if p > 1 else np.zeros(len(at))

            def room(
                z: Floats, at: Floats = at, slope: Floats = slope, bend: Floats = bend
            ) -> float:
                away = centre + reach * z[:-1] - at
                return float((1 - (at**p).sum()) / p - away @ (slope + bend * away / 2)) / reach

            def room_slope(
                z: Floats, at: Floats = at, slope: Floats = slope, bend: Floats = bend
            ) -> Floats:
                return np.append(-slope - bend * (centre + reach * z[:-1] - at), 0.0)

            result = minimize(
                objective,
                np.append((theta - centre) / reach, drops[0]),
                jac=True,
                method="SLSQP",
                bounds=[*((-c / reach, (1 - c) / reach) for c in centre), drops],
                constraints=[below, {"type": "ineq", "fun": room, "jac": room_slope}],
                options={"ftol": 1e-12, "maxiter": 60},
            )
            theta = to_unit_norm(np.maximum(centre + reach * result.x[:-1], 0), self._norm)
            if np.abs(theta - at).max() < 1e-3 * np.abs(theta - centre).max():
                break
        return theta

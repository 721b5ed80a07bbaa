"""A primal-dual interior-point method, for the ill-conditioned problems on which SMO crawls.

Low-rank kernels with a large C need millions of pair steps, but only some twenty factorisations.
The steps are Mehrotra's (Nocedal and Wright, Numerical Optimization, section 16.6).
"""

import numpy as np

from mklkernels.arrays import Floats
from mklkernels.parallel import stop_if_abandoned


def solve_box_qp(
    H: Floats, g: Floats, beta: Floats, lower: Floats, upper: Floats, epsilon: float
) -> Floats:
    """Return the β + Δ that maximises g·Δ - ½ ΔᵀHΔ - ε‖β + Δ‖₁ in the box, with ΣΔ = 0.

    Bounds may be infinite. H may be indefinite by rounding; it is then damped as far as needed.
    With ε, each β keeps to one side of zero.
    """
    from scipy.linalg import LinAlgError, cho_factor, cho_solve

    if epsilon:
        sign = np.where(np.where(beta == 0, g, beta) > 0, 1, -1) * np.isfinite(upper)
        g, lower, upper = (
            g - epsilon * sign,
            np.where(sign > 0, 0, lower),
            np.where(sign < 0, 0, upper),
        )
    n, side = len(g), np.array([[1.0], [-1.0]])
    bounds = np.stack([lower, upper])
    finite = np.isfinite(bounds)
    span = np.minimum(upper - lower, 4 * np.abs(beta).max() + 1 / np.abs(H.diagonal()).max())
    x = np.clip(beta, lower + span / 4, upper - span / 4)
    slack = np.where(finite, side * (x - bounds), 1.0)
    force = finite * np.abs(g - H @ (x - beta)).mean() + finite * 1e-9
    bias, damping = 0.0, 1e-15 * H.trace()
    for _ in range(80):
        stop_if_abandoned()
        tension = (slack * force).mean()
        residual = g - H @ (x - beta) - damping * (x - beta) - bias
        if (np.minimum(slack / span, force) < 1e-12).all() and finite.any():
            break
        try:
            factor = cho_factor(H + np.diag((force / slack).sum(axis=0) + damping))
        except LinAlgError:
            damping = max(10 * damping, 1e-10 * H.trace())
            continue
        ones = cho_solve(factor, np.ones(n), check_finite=False)
        aim = np.zeros((2, n))
        for corrector in (False, True):
            dx = cho_solve(factor, residual + (side * aim / slack).sum(axis=0), check_finite=False)
            d_bias = (dx.sum() + (x - beta).sum()) / ones.sum()
            dx -= d_bias * ones
            d_slack = finite * side * dx
            d_force = (aim - force * d_slack) / slack - force
            shrinking = max((-d_slack / slack).max(), (-d_force / (force + ~finite)).max())
            step = 0.995 / max(shrinking, 0.995)
            if not corrector and tension > 0:
                reached = ((slack + step * d_slack) * (force + step * d_force)).mean()
                aim = finite * (tension * (reached / tension) ** 3 - d_slack * d_force)
        x, bias = x + step * dx, bias + step * d_bias
        slack, force = slack + step * d_slack, force + step * d_force
        if not finite.any():
            break

    x = np.clip(x, lower, upper)
    for k in (0, 1):
        x = np.where(finite[k] & (slack[k] < 1e-11 * span), bounds[k], x)
    # Snapping to the bounds moved Σβ a little. The variable with most room takes that up.
    excess = (x - beta).sum()
    room = x - lower if excess > 0 else upper - x
    roomiest = np.argmax(np.where((x > lower) & (x < upper) & (room > abs(excess)), np.inf, room))
    x[roomiest] -= excess
    return x if room[roomiest] >= abs(excess) else beta

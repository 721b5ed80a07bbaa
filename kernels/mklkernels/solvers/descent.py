"""The outer loop that every algorithm shares, with its stopping rule."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from mklkernels.arrays import Bools, Floats
from mklkernels.losses import Loss
from mklkernels.norms import Norm
from mklkernels.solvers.inner import Fit, InnerSolver
from mklkernels.solvers.sharded import ShardedSolver

_PATIENCE = 200  # rounds without a smaller gap


class Algorithm(Protocol):
    def propose(self, fit: Fit) -> Floats:
        """Return the next θ, of norm 1."""


@dataclass(frozen=True)
class Outcome:
    fit: Fit
    gap: float
    n_iter: int


def relative_gap(fit: Fit, norm: Norm) -> float:
    """Return (primal - dual) / |primal| of the whole problem, in which θ is free."""
    dual = fit.gain - norm.dual(np.maximum(fit.quadratic_forms, 0)) / 2
    return max(fit.primal - dual, 0.0) / (abs(fit.primal) or 1.0)


def descend(
    inner: InnerSolver, norm: Norm, algorithm: Algorithm, theta: Floats, tol: float, max_iter: int
) -> Outcome:
    """Take turns between β and θ until the relative duality gap is at most `tol`."""
    usable, total = usable_kernels(inner, norm), inner.loss.total
    unusable = np.flatnonzero(~usable)
    inner_tol = 0.5 * inner.loss.spread
    best = None
    for n_iter in range(1, max_iter + 1):
        theta = theta * usable
        inner.improve(theta, inner_tol)
        fit = inner.assess(theta)
        fit.quadratic_forms[unusable] = 0
        if total and usable.any() and (fit.quadratic_forms <= 1e-7 * total**2 * inner.sizes).all():
            raise ValueError(
                "No kernel parts these samples from the origin, so they cannot be learned as one "
                "class. That happens to linear kernels on centred data; add an RBF kernel."
            )
        gap = relative_gap(fit, norm)
        if gap > tol and inner_tol < 1e-6 and len(fit.beta):
            fit = min(fit, _stretched(fit, inner.loss, 1 + tol / 8), key=lambda f: f.primal)
            gap = relative_gap(fit, norm)
        if best is None or gap < best.gap:
            best = Outcome(fit, gap, n_iter)
        else:  # a rough β can mislead the weights while its own gap looks small
            inner_tol *= 0.6
        if gap <= tol or n_iter - best.n_iter > _PATIENCE:
            break
        inner_gap = max(fit.primal - fit.dual, 0.0) / (abs(fit.primal) or 1.0)
        outer_gap = gap - inner_gap
        # Solve for β just well enough that its share of the gap, which is about proportional to
        # the tolerance, stays below that of θ.
        wanted = max(0.6 * tol, 0.3 * outer_gap)
        inner_tol *= min(max(wanted / (inner_gap + 1e-300), 0.02), 1.0)
        inner_tol = max(inner_tol, 1e-15 * inner.loss.spread)
        if outer_gap > 0.3 * tol:
            theta = algorithm.propose(fit)
    assert best is not None
    if isinstance(inner, ShardedSolver):  # shards hold only the last state
        beta, scores = inner.gather()
        return Outcome(replace(fit, beta=beta, scores=scores), gap, n_iter)
    return replace(best, n_iter=n_iter)


def usable_kernels(inner: InnerSolver, norm: Norm) -> Bools:
    """Return which kernels may get weight: not the constant ones, unless weight costs nothing."""
    if inner.constant.all():
        return np.zeros(len(inner.constant), bool)
    return norm.best_weights(1.0 - inner.constant) > 0


def _stretched(fit: Fit, loss: Loss, factor: float) -> Fit:
    """Return the fit with β and b scaled up, if that is allowed.

    With a huge C, a margin that is short by a rounding error costs more than the whole objective.
    """
    beta = fit.beta * factor
    if loss.total or (beta < loss.lower).any() or (beta > loss.upper).any():
        return fit
    bias, scores, quadratic_forms = (
        fit.bias * factor,
        fit.scores * factor,
        fit.quadratic_forms * factor**2,
    )
    bias_term = (loss.gain(fit.beta) - fit.gain) * factor**2  # zero, unless the bias is regularised
    primal = float(fit.theta @ quadratic_forms) / 2 + bias_term + loss.cost(scores, bias)
    return Fit(fit.theta, beta, bias, scores, quadratic_forms, loss.gain(beta) - bias_term, primal)

"""Solving related problems one after another, each from the solution before it."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from mklkernels.arrays import Floats
from mklkernels.losses import Hinge, Loss
from mklkernels.norms import Lp, Norm, to_unit_norm
from mklkernels.solvers.alternating import Alternating
from mklkernels.solvers.checks import indefinite
from mklkernels.solvers.descent import Algorithm, Outcome, descend, relative_gap, usable_kernels
from mklkernels.solvers.features import Features
from mklkernels.solvers.inner import InnerSolver
from mklkernels.solvers.level import Level
from mklkernels.solvers.linear import LinearSolver
from mklkernels.solvers.newton import Newton
from mklkernels.solvers.on_demand import KernelRows, OnDemandSolver
from mklkernels.solvers.reference import solve_primal
from mklkernels.solvers.rows import RowSolver
from mklkernels.solvers.sharded import ShardedSolver
from mklkernels.workers import ShardLost

Kernels = Floats | KernelRows | Features
"""Whole matrices of shape (n_kernels, n, n), rows on demand, or explicit features."""

ALGORITHMS: dict[str, Callable[[Any, Any], Algorithm]] = {
    "alternating": Alternating,
    "newton": Newton,
    "level": Level,
}
SOLVERS = ("auto", *ALGORITHMS, "cvxpy")

_LOST_SHARDS = 50  # for one problem; a node takes all of its shards with it


@dataclass(frozen=True)
class Solution:
    """A trained model. For targets of several tags, every field has a leading tag axis."""

    weights: Floats
    """θ, shape (n_kernels,), of norm 1."""
    coef: Floats
    """β, shape (n,); for the hinge loss that is α y."""
    bias: Any
    gap: Any
    """(primal - dual) / |primal|, computed in float64."""
    objective: Any
    """The primal value."""
    n_iter: Any
    scores: Floats
    """The score of every sample, shape (n,). Those with an unknown target were held out."""


def solve_in_turn(
    Ks: Kernels,
    problems: Iterable[tuple[Loss, Norm]],
    tol: float = 1e-3,
    solver: str = "auto",
    max_iter: int = 2000,
    names: Sequence[str] | None = None,
) -> Iterator[Solution]:
    """Yield a solution for each problem. `Ks` must have been checked; `names` are for errors."""
    if solver not in SOLVERS:
        raise ValueError(f"There is no solver {solver!r}. Choose from {', '.join(SOLVERS)}.")
    inner: InnerSolver | None = None
    theta: Floats = np.ones(Ks.shape[0])
    for loss, norm in problems:
        for tries_left in range(_LOST_SHARDS, -1, -1):
            try:
                inner = inner or _make_inner_solver(Ks)
                outcome = _solve(Ks, inner, loss, norm, theta, tol, solver, max_iter)
                break
            except ShardLost:
                if not tries_left:
                    raise
                inner = None
        assert inner is not None
        fit = outcome.fit
        for m in np.flatnonzero(
            fit.quadratic_forms < -1e-4 * inner.sizes * (fit.beta @ fit.beta)
        ).tolist():
            raise indefinite(repr(names[m]) if names else m)
        if not outcome.gap <= tol:
            _warn_short(outcome.gap, tol)
        theta = fit.theta
        yield Solution(
            theta, fit.beta, fit.bias, outcome.gap, fit.primal, outcome.n_iter, fit.scores
        )


def _solve(
    Ks: Kernels, inner: InnerSolver, loss: Loss, norm: Norm, theta: Floats, tol: float, solver: str,
    max_iter: int,
) -> Outcome:  # fmt: skip
    if solver == "cvxpy":
        fit = solve_primal(_whole(Ks), loss, norm, regularise_bias=isinstance(Ks, Features))
        return Outcome(fit, relative_gap(fit, norm), 1)
    if loss.total and isinstance(Ks, Features):
        raise ValueError("The linear solver cannot learn one class. Use 'alternating'.")
    algorithm = ALGORITHMS[_choose(solver, inner, loss, norm)](inner, norm)
    start = _warm_weights(inner, theta, norm)
    size, last = float(start @ inner.sizes), float(theta @ inner.sizes)
    inner.start(loss, last / size if size and not loss.total else 1.0)
    return descend(inner, norm, algorithm, start, tol, max_iter)


def _make_inner_solver(Ks: Kernels) -> InnerSolver:
    if isinstance(Ks, Features):
        return ShardedSolver(Ks) if Ks.shards else LinearSolver(Ks)
    return OnDemandSolver(Ks) if isinstance(Ks, KernelRows) else RowSolver(Ks)


def _whole(Ks: Kernels) -> Floats:
    if isinstance(Ks, Features):
        return Ks.matrices()
    return Ks.rows(np.arange(Ks.shape[1])) if isinstance(Ks, KernelRows) else Ks


def _choose(solver: str, inner: InnerSolver, loss: Loss, norm: Norm) -> str:
    suited = isinstance(inner, RowSolver) and isinstance(loss, Hinge) and isinstance(norm, Lp)
    if solver == "auto":  # see benchmarks/algorithms.py
        return "newton" if suited and cast(Lp, norm).p < 1.06 else "alternating"
    if solver != "alternating" and not suited:
        raise ValueError(
            f"The solver {solver!r} takes only the hinge loss, an Lp norm and kernel matrices. "
            "Use 'alternating'."
        )
    return solver


def _warm_weights(inner: InnerSolver, theta: Floats, norm: Norm) -> Floats:
    """Return a θ to start from: equal weights at first, later those that suit the present β."""
    sq_norms = theta**2 * np.maximum(inner.quadratic_forms(), 0)
    theta = norm.best_weights(sq_norms if sq_norms.any() else np.ones(len(theta)))
    theta = to_unit_norm(theta, norm, floor=1e-3)  # a weight near zero is slow to grow
    return to_unit_norm(theta * usable_kernels(inner, norm), norm)


def _warn_short(gap: float, tol: float) -> None:
    from sklearn.exceptions import ConvergenceWarning  # slow to import, and rarely needed

    warnings.warn(
        f"The solver stopped at a duality gap of {gap:.2g}, short of tol = {tol:g}. "
        "Normalise the kernels, lower C, or raise max_iter or tol.",
        ConvergenceWarning,
        stacklevel=3,
    )

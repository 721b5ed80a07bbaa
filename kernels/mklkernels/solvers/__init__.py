"""Lp-norm multiple kernel learning (Kloft, Brefeld, Sonnenburg, Zien, JMLR 12, 2011).

For labels y and kernels K_m, with q = p / (p - 1) and β = α y:

    maximise  Σα - ½ ‖(βᵀ K_m β)_m‖_q   over  0 ≤ α ≤ C, Σβ = 0

The score of a sample x is Σ_m θ_m Σ_i β_i K_m(x_i, x) + b.
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mklkernels.arrays import Floats
from mklkernels.losses import Hinge, Loss
from mklkernels.norms import Lp, Norm, to_unit_norm
from mklkernels.parallel import thread_map
from mklkernels.solvers.alternating import Alternating
from mklkernels.solvers.checks import as_kernels, as_labels, check_positive, indefinite
from mklkernels.solvers.descent import Outcome, descend, relative_gap
from mklkernels.solvers.machine import Machine
from mklkernels.solvers.reference import solve_primal

ALGORITHMS = {"alternating": Alternating}
SOLVERS = (*ALGORITHMS, "cvxpy")


@dataclass(frozen=True)
class Solution:
    """A trained machine. For labels of several tags, every field has a leading tag axis."""

    weights: Floats
    """θ, shape (n_kernels,), of norm 1."""
    coef: Floats
    """β = α y, shape (n,)."""
    bias: Any
    gap: Any
    """(primal - dual) / primal, computed in float64."""
    objective: Any
    """The primal value."""
    n_iter: Any
    scores: Floats
    """The score of every sample, shape (n,). Those with an unknown label were held out."""


def solve(
    Ks: ArrayLike,
    y: ArrayLike,
    p: float = 4 / 3,
    C: float = 1.0,
    tol: float = 1e-3,
    solver: str = "alternating",
    check_input: bool = True,
    *,
    max_iter: int = 2000,
    n_jobs: int | None = None,
) -> Solution:
    """Learn kernel weights and a classifier, to a relative duality gap of `tol`.

    `Ks` has shape (n_kernels, n, n) and is used as given, with no normalisation. `y` holds ±1 with
    shape (n,), or (n, n_tags); 0 means unknown. `check_input=False` skips reading all of `Ks` for
    NaN and asymmetry. Tags are solved on `n_jobs` threads, by default one per core.
    """
    kernels = as_kernels(Ks, check_input)
    labels = as_labels(y, kernels.shape[1])
    check_positive(C=C, tol=tol, max_iter=max_iter)
    norm = Lp(p)

    def solve_tag(signs: Floats) -> Solution:
        problem = (Hinge(signs, C * np.abs(signs)), norm)
        return next(solve_in_turn(kernels, [problem], tol, solver, max_iter))

    if np.ndim(y) == 1:
        return solve_tag(labels[0])
    solutions = list(thread_map(solve_tag, labels, n_jobs))
    return Solution(*(np.array([getattr(s, f.name) for s in solutions]) for f in fields(Solution)))


def solve_in_turn(
    Ks: Floats,
    problems: Sequence[tuple[Loss, Norm]],
    tol: float = 1e-3,
    solver: str = "alternating",
    max_iter: int = 2000,
) -> Iterator[Solution]:
    """Solve related problems on checked kernels, each starting from the solution before it."""
    if solver not in SOLVERS:
        raise ValueError(f"There is no solver {solver!r}. Choose from {', '.join(SOLVERS)}.")
    machine = Machine(Ks)
    theta: Floats = np.ones(len(Ks))
    for loss, norm in problems:
        if solver == "cvxpy":
            fit = solve_primal(Ks, loss, norm)
            outcome = Outcome(fit, relative_gap(fit, norm), 1)
        else:
            start = _warm_weights(machine, theta, norm)
            machine.start(loss, (theta @ machine.sizes) / (start @ machine.sizes or 1.0))
            outcome = descend(machine, norm, ALGORITHMS[solver], start, tol, max_iter)
            theta = outcome.fit.theta
        yield _finish(machine, outcome, tol)


def _warm_weights(machine: Machine, theta: Floats, norm: Norm) -> Floats:
    """Return a θ to start from: equal weights at first, later those that suit the present β."""
    forms = np.maximum(machine.outputs @ machine.beta, 0)
    theta = norm.best_weights(theta**2 * forms if forms.any() else np.ones(len(theta)))
    return to_unit_norm(theta, norm, floor=1e-3)  # a weight near zero is slow to grow


def _finish(machine: Machine, outcome: Outcome, tol: float) -> Solution:
    fit = outcome.fit
    for m in np.flatnonzero(fit.forms < -1e-4 * machine.sizes * (fit.beta @ fit.beta)):
        raise indefinite(int(m))
    if not outcome.gap <= tol:
        from sklearn.exceptions import ConvergenceWarning  # slow to import, and rarely needed

        warnings.warn(
            f"The solver stopped at a duality gap of {outcome.gap:.2g}, short of tol = {tol:g}. "
            "Normalise the kernels, lower C, or raise max_iter or tol.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return Solution(
        fit.theta, fit.beta, fit.bias, outcome.gap, fit.primal, outcome.n_iter, fit.scores
    )

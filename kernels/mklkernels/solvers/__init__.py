"""Lp-norm multiple kernel learning (Kloft, Brefeld, Sonnenburg, Zien, JMLR 12, 2011).

    minimise  ½ Σ_m ‖w_m‖² / θ_m + C Σ_i loss(y_i, f(x_i))   over  w, b, θ ≥ 0, ‖θ‖ ≤ 1

where f(x) = Σ_m θ_m Σ_i β_i K_m(x_i, x) + b. For the hinge loss and the Lp norm, with
q = p / (p - 1) and β = α y, the dual is

    maximise  Σα - ½ ‖(βᵀ K_m β)_m‖_q   over  0 ≤ α ≤ C, Σβ = 0
"""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from mklkernels.losses import CLASSIFICATION, LOSSES
from mklkernels.norms import Lp, Norm
from mklkernels.parallel import count_threads
from mklkernels.solvers.checks import (
    as_kernels,
    as_sample_weights,
    as_targets,
    check_loss,
    check_positive,
)
from mklkernels.solvers.features import Features
from mklkernels.solvers.in_turn import Kernels, Solution, solve_in_turn
from mklkernels.solvers.on_demand import KernelRows
from mklkernels.solvers.placing import placed, solve_each

__all__ = ["Kernels", "Solution", "solve", "solve_in_turn", "solve_path"]


def solve(
    Ks: ArrayLike | Kernels,
    y: ArrayLike | None,
    p: float | Norm = 4 / 3,
    C: float = 1.0,
    tol: float = 1e-3,
    solver: str = "auto",
    check_input: bool = True,
    **options: Any,
) -> Solution:
    """Learn kernel weights and dual coefficients, to a relative duality gap of `tol`.

    `Ks` has shape (n_kernels, n, n) and is used as given, with no normalisation. `y` holds ±1 with
    shape (n,), or (n, n_tags); 0 means unknown. `p` is the Lp norm's exponent, or another norm.
    `check_input=False` skips reading all of `Ks` for NaN and asymmetry. For the other options, see
    `solve_path`.
    """
    return solve_path(Ks, y, [(p, C)], tol, solver, check_input, **options)[0]


def solve_path(
    Ks: ArrayLike | Kernels,
    y: ArrayLike | None,
    settings: Sequence[tuple[float | Norm, float]],
    tol: float = 1e-3,
    solver: str = "auto",
    check_input: bool = True,
    *,
    loss: str = "hinge",
    sample_weight: ArrayLike | None = None,
    epsilon: float = 0.1,
    nu: float = 0.5,
    max_iter: int = 2000,
    n_jobs: int | None = None,
    names: Sequence[str] | None = None,
) -> list[Solution]:
    """Return a solution for each (p, C) in `settings`. Each starts from the one before it.

    For a regression loss `y` holds real values, and for "one_class" it is None. `sample_weight`,
    shaped as (n,) or as `y`, multiplies C. Tags are solved on `n_jobs` threads, by default one per
    core. `names` stand for the kernels in messages.
    """
    kernels = Ks if isinstance(Ks, KernelRows | Features) else as_kernels(Ks, check_input, names)
    check_loss(loss, epsilon, nu)
    check_positive(tol=tol, max_iter=max_iter)
    for _, C in settings:
        check_positive(C=C)
    norms = [cast(Norm, p) if hasattr(p, "dual") else Lp(p) for p, _ in settings]
    n = kernels.shape[1]
    given = np.zeros(n) if loss == "one_class" else np.asarray(y)
    weights = as_sample_weights(sample_weight, given.shape, n)
    targets = as_targets(given, weights, signs=loss in CLASSIFICATION)
    weights = np.broadcast_to(weights, targets.shape) * (
        np.abs(targets) if loss in CLASSIFICATION else 1
    )
    kernels = placed(kernels)
    threads = min(len(targets), count_threads(n_jobs))
    if isinstance(kernels, KernelRows):
        kernels = replace(kernels, memory=kernels.memory / threads)

    def solve_tag(t: int) -> list[Solution]:
        own = nu if loss == "one_class" else epsilon
        losses = (LOSSES[loss](targets[t], C * weights[t], own) for _, C in settings)
        return list(
            solve_in_turn(kernels, zip(losses, norms, strict=True), tol, solver, max_iter, names)
        )

    if given.ndim == 1:
        return solve_tag(0)
    tags = range(len(targets))
    by_tag = list(solve_each(kernels, solve_tag, tags, threads))
    return [
        Solution(
            *(np.array([getattr(s, field.name) for s in solutions]) for field in fields(Solution))
        )
        for solutions in zip(*by_tag, strict=True)
    ]

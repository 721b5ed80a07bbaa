"""The outer loop that every algorithm shares, with its stopping rule."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mklkernels.arrays import Floats
from mklkernels.norms import Norm
from mklkernels.solvers.machine import Fit, Machine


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
    dual = fit.gain - norm.dual(np.maximum(fit.forms, 0)) / 2
    return max(fit.primal - dual, 0.0) / (abs(fit.primal) or 1.0)


def descend(
    machine: Machine,
    norm: Norm,
    make_algorithm: Callable[[Machine, Norm], Algorithm],
    theta: Floats,
    tol: float,
    max_iter: int,
) -> Outcome:
    """Take turns between β and θ until the relative duality gap is at most `tol`."""
    algorithm = make_algorithm(machine, norm)
    inner_tol = 0.3
    best = None
    for n_iter in range(1, max_iter + 1):
        fit = machine.fit(theta, inner_tol)
        gap = relative_gap(fit, norm)
        if best is None or gap < best.gap:
            best = Outcome(fit, gap, n_iter)
        else:  # a rough β can mislead the weights while its own gap looks small
            inner_tol *= 0.6
        if gap <= tol:
            break
        inner_gap = max(fit.primal - fit.dual, 0.0) / (abs(fit.primal) or 1.0)
        outer_gap = gap - inner_gap
        # Solve for β just well enough that its share of the gap, which is about proportional to
        # the tolerance, stays below that of θ.
        wanted = max(0.4 * tol, 0.3 * outer_gap)
        inner_tol *= min(max(wanted / (inner_gap + 1e-300), 0.02), 1.0)
        inner_tol = max(inner_tol, 1e-15)
        if outer_gap > 0.3 * tol:
            theta = algorithm.propose(fit)
    assert best is not None
    return Outcome(best.fit, best.gap, n_iter)

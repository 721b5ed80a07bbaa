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
    inner_tol = P["first"]
    best = None
    for n_iter in range(1, max_iter + 1):
        fit = machine.fit(theta, inner_tol)
        gap = relative_gap(fit, norm)
        if best is None or gap < best.gap:
            best = Outcome(fit, gap, n_iter)
        else:  # a rough β can mislead the weights while its own gap looks small
            inner_tol *= P["stall"]
        if gap <= tol:
            break
        inner_gap = max(fit.primal - fit.dual, 0.0) / (abs(fit.primal) or 1.0)
        outer_gap = gap - inner_gap
        wanted = max(P["floor"] * tol, P["kappa"] * outer_gap)
        if P["v"]:
            print(n_iter, inner_tol, inner_gap, outer_gap, theta.round(3))
        inner_tol *= min(max(wanted / (inner_gap + 1e-300), P["shrink"]), P["grow"])
        inner_tol = max(inner_tol, 1e-15)
        if outer_gap > P["hold"] * tol:
            theta = algorithm.propose(fit)
    assert best is not None
    return Outcome(best.fit, best.gap, n_iter)


P = dict(first=0.3, floor=0.4, kappa=0.3, shrink=0.02, grow=1.0, hold=0.3, v=0, stall=0.6)

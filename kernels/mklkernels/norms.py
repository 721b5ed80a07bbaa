"""Norms on the kernel weights θ. The solvers know a norm only through the methods of `Norm`."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from mklkernels.arrays import Floats


class Norm(Protocol):
    """The weights are held to θ ≥ 0 and ‖θ‖ ≤ 1."""

    def value(self, theta: Floats) -> float:
        """Return ‖θ‖."""

    def dual(self, s: Floats) -> float:
        """Return the largest θ · s over the allowed θ, for s ≥ 0."""

    def best_weights(self, sq_norms: Floats) -> Floats:
        """Return, up to a factor, the θ that minimises Σ sq_norms / θ."""

    def expression(self, cp: Any, theta: Any) -> Any:
        """Return ‖θ‖ as an expression of the module `cp`, which is cvxpy."""


@dataclass(frozen=True)
class Lp:
    """‖θ‖_p. At p = 1 few kernels get weight; at p = ∞ all get weight 1."""

    p: float

    def __post_init__(self) -> None:
        if not self.p >= 1:
            raise ValueError(f"p is {self.p}, but must be at least 1. Use inf for the plain sum.")

    def value(self, theta: Floats) -> float:
        return _lp(theta, self.p)

    def dual(self, s: Floats) -> float:
        return _lp(s, np.inf if self.p == 1 else 1 / (1 - 1 / self.p))

    def best_weights(self, sq_norms: Floats) -> Floats:
        theta: Floats = sq_norms ** (1 / (self.p + 1))
        return theta

    def expression(self, cp: Any, theta: Any) -> Any:
        return cp.pnorm(theta, self.p, approx=False)


def to_unit_norm(theta: Floats, norm: Norm, floor: float = 0.0) -> Floats:
    """Scale θ to norm 1, with no weight below `floor` times the largest."""
    raised: Floats = np.maximum(theta, floor * theta.max())
    return raised / norm.value(raised)


def _lp(x: Floats, p: float) -> float:
    top = float(x.max())  # taken out first: near p = 1 the dual exponent overflows
    if top == 0 or p == np.inf:
        return top
    return top * float(((x / top) ** p).sum() ** (1 / p))

"""Losses, each with its side of the dual problem.

For scores f = K_θ β + b, every loss gives the pair

    primal   ½ βᵀK_θβ + cost(f, b)
    dual     gain(β) - ½ βᵀK_θβ     over  lower ≤ β ≤ upper, Σβ = total

The solvers know a loss only through the members of `Loss`.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from mklkernels.arrays import Floats


class Quadratic(NamedTuple):
    """The smooth part of `gain` around some β, and the box in which a step may trust it."""

    slope: Floats
    curvature: Floats
    lower: Floats
    upper: Floats


class Loss(ABC):
    """A loss on targets `y`. `C` holds each sample's cost; a sample with C = 0 plays no part."""

    total = 0.0
    epsilon = 0.0  # gain(β) holds the term -epsilon ‖β‖₁

    def __init__(self, y: Floats, C: Floats) -> None:
        self.y, self.C = y, C
        self.lower, self.upper = self.box()

    @abstractmethod
    def box(self) -> tuple[Floats, Floats]:
        """Return the lower and upper bounds of β."""

    @abstractmethod
    def cost(self, scores: Floats, bias: float) -> float:
        """Return the total loss of `scores`, which include the bias."""

    @abstractmethod
    def expression(self, cp: Any, scores: Any, bias: Any) -> Any:
        """Return `cost` as an expression of the module `cp`, which is cvxpy."""

    def gain(self, beta: Floats) -> float:
        return float(self.y @ beta)

    def around(self, beta: Floats, scores: Floats) -> Quadratic:
        return Quadratic(self.y, np.zeros(len(beta)), self.lower, self.upper)

    def feasible(self, beta: Floats) -> Floats:
        """Return an allowed β near the given one, to start from."""
        beta = np.clip(beta, self.lower, self.upper)
        above, below = beta[beta > 0].sum(), -beta[beta < 0].sum()
        if above != below:
            beta[beta > 0 if above > below else beta < 0] *= min(above, below) / max(above, below)
        return beta


class Hinge(Loss):
    """max(0, 1 - y f), for y = ±1."""

    def box(self) -> tuple[Floats, Floats]:
        return np.minimum(self.y * self.C, 0), np.maximum(self.y * self.C, 0)

    def cost(self, scores: Floats, bias: float) -> float:
        return float(self.C @ np.maximum(1 - self.y * scores, 0))

    def expression(self, cp: Any, scores: Any, bias: Any) -> Any:
        return self.C @ cp.pos(1 - cp.multiply(self.y, scores))

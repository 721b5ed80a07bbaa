"""Losses, each with its side of the dual problem.

For scores f = K_θ β + b, every loss gives the pair

    primal   ½ βᵀK_θβ + cost(f, b)
    dual     gain(β) - ½ βᵀK_θβ     over  lower ≤ β ≤ upper, Σβ = total

The solvers know a loss only through the members of `Loss`.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Self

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
        self._safe_C = np.where(C > 0, C, 1.0)  # to divide by
        self.lower, self.upper = self.box()

    @property
    def spread(self) -> float:
        """The size of a large error in a score."""
        return 1.0

    def take(self, rows: slice) -> Self:
        """Return the loss of some samples."""
        part = copy.copy(self)
        Loss.__init__(part, self.y[rows], self.C[rows])
        return part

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


class _Smooth(Loss):
    """A squared loss has the gain y·β - Σ β² / 4C."""

    def gain(self, beta: Floats) -> float:
        return float((self.y - beta / (4 * self._safe_C)) @ beta)

    def around(self, beta: Floats, scores: Floats) -> Quadratic:
        curvature = 1 / (2 * self._safe_C)
        return Quadratic(self.y - curvature * beta, curvature, self.lower, self.upper)


class SquaredHinge(_Smooth):
    """max(0, 1 - y f)², for y = ±1."""

    def box(self) -> tuple[Floats, Floats]:
        signs = self.y * self.C
        return np.where(signs < 0, -np.inf, 0.0), np.where(signs > 0, np.inf, 0.0)

    def cost(self, scores: Floats, bias: float) -> float:
        return float(self.C @ np.maximum(1 - self.y * scores, 0) ** 2)

    def expression(self, cp: Any, scores: Any, bias: Any) -> Any:
        return self.C @ cp.square(cp.pos(1 - cp.multiply(self.y, scores)))


class Logistic(Loss):
    """log(1 + exp(-y f)), for y = ±1. Its gain is the entropy of a = y β / C."""

    _EDGE = 1e-13  # the entropy's slope is infinite at 0 and 1

    def box(self) -> tuple[Floats, Floats]:
        return self._between(self._EDGE, 1 - self._EDGE)

    def cost(self, scores: Floats, bias: float) -> float:
        return float(self.C @ np.logaddexp(0, -self.y * scores))

    def expression(self, cp: Any, scores: Any, bias: Any) -> Any:
        return self.C @ cp.logistic(-cp.multiply(self.y, scores))

    def gain(self, beta: Floats) -> float:
        a = self._shares(beta)
        return -float(self.C @ (a * np.log(a) + (1 - a) * np.log1p(-a)))

    def around(self, beta: Floats, scores: Floats) -> Quadratic:
        """The curvature grows without bound toward 0 and 1, so a step may go only part of the way.

        Toward the a that its score asks for, the model takes the mean curvature if that is larger.
        """
        a = self._shares(beta)
        least, most = np.maximum(a / 30, self._EDGE), np.minimum(1 - (1 - a) / 30, 1 - self._EDGE)
        asked = np.clip(np.exp(-np.logaddexp(0, self.y * scores)), least, most)
        logits, distance = np.log(a / (1 - a)), asked - a
        mean = (np.log(asked / (1 - asked)) - logits) / np.where(distance == 0, 1, distance)
        curvature = np.maximum(mean, 1 / (a * (1 - a))) / self._safe_C
        lower, upper = self._between(least, most)
        return Quadratic(
            -self.y * logits, curvature, np.minimum(lower, beta), np.maximum(upper, beta)
        )

    def feasible(self, beta: Floats) -> Floats:
        start = beta if beta.any() else self.y * np.minimum(self.C, 1) / 10
        return super().feasible(np.clip(start, *self._between(1e-7, 1 - 1e-7)))

    def _shares(self, beta: Floats) -> Floats:
        return np.asarray(np.clip(self.y * beta / self._safe_C, self._EDGE, 1 - self._EDGE))

    def _between(self, least: Any, most: Any) -> tuple[Floats, Floats]:
        ends = self.y * self.C * least, self.y * self.C * most
        return np.minimum(*ends), np.maximum(*ends)


class _Regression(Loss):
    def __init__(self, y: Floats, C: Floats) -> None:
        super().__init__(y, C)
        self._spread = float(y[C > 0].std()) or 1.0

    @property
    def spread(self) -> float:
        return self._spread


class EpsilonInsensitive(_Regression):
    """max(0, |y - f| - ε)."""

    def __init__(self, y: Floats, C: Floats, epsilon: float) -> None:
        super().__init__(y, C)
        self.epsilon = float(epsilon)

    def box(self) -> tuple[Floats, Floats]:
        return -self.C, self.C

    def cost(self, scores: Floats, bias: float) -> float:
        return float(self.C @ np.maximum(np.abs(self.y - scores) - self.epsilon, 0))

    def expression(self, cp: Any, scores: Any, bias: Any) -> Any:
        return self.C @ cp.pos(cp.abs(self.y - scores) - self.epsilon)

    def gain(self, beta: Floats) -> float:
        return float(self.y @ beta - self.epsilon * np.abs(beta).sum())


class Squared(_Smooth, _Regression):
    """(y - f)²."""

    def box(self) -> tuple[Floats, Floats]:
        upper = np.where(self.C > 0, np.inf, 0.0)
        return -upper, upper

    def cost(self, scores: Floats, bias: float) -> float:
        return float(self.C @ (self.y - scores) ** 2)

    def expression(self, cp: Any, scores: Any, bias: Any) -> Any:
        return self.C @ cp.square(self.y - scores)


class OneClass(Loss):
    """max(0, -f) + ν b (Schölkopf et al., 2001), in LIBSVM's scale. A share ν falls below zero."""

    def __init__(self, C: Floats, nu: float) -> None:
        super().__init__(np.zeros(len(C)), C)
        self.total = nu * float(C.sum())

    @property
    def spread(self) -> float:
        return self.total / 30

    def box(self) -> tuple[Floats, Floats]:
        return np.zeros(len(self.C)), self.C

    def cost(self, scores: Floats, bias: float) -> float:
        return float(self.C @ np.maximum(-scores, 0)) + self.total * bias

    def expression(self, cp: Any, scores: Any, bias: Any) -> Any:
        return self.C @ cp.pos(-scores) + self.total * bias

    def feasible(self, beta: Floats) -> Floats:
        beta = np.clip(beta, 0, self.C)
        if beta.sum() >= self.total:
            return np.asarray(beta * (self.total / beta.sum()))
        room = self.C - beta  # filled from the front, so that few rows are touched
        return np.asarray(beta + np.clip(self.total - beta.sum() - (room.cumsum() - room), 0, room))


Make = Callable[[Floats, Floats, float], Loss]
"""Takes y, C, and the loss's own parameter: ε or ν."""

CLASSIFICATION: dict[str, Make] = {
    "hinge": lambda y, C, _: Hinge(y, C),
    "squared_hinge": lambda y, C, _: SquaredHinge(y, C),
    "logistic": lambda y, C, _: Logistic(y, C),
}
REGRESSION: dict[str, Make] = {
    "epsilon_insensitive": EpsilonInsensitive,
    "squared": lambda y, C, _: Squared(y, C),
}
LOSSES = CLASSIFICATION | REGRESSION | {"one_class": lambda y, C, nu: OneClass(C, nu)}

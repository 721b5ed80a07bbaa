"""Norms on the kernel weights θ. The solvers know a norm only through the methods of `Norm`."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from mklkernels.arrays import Floats, is_number
from mklkernels.compiled import compiled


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
        if not (is_number(self.p) and self.p >= 1):
            raise ValueError(
                f"p is {self.p!r}, but must be at least 1, or np.inf for the plain sum."
            )

    def value(self, theta: Floats) -> float:
        return _lp(theta, float(self.p))

    def dual(self, s: Floats) -> float:
        return _lp(s, np.inf if self.p == 1 else 1 / (1 - 1 / self.p))

    def best_weights(self, sq_norms: Floats) -> Floats:
        theta: Floats = sq_norms ** (1 / (self.p + 1))
        return theta

    def expression(self, cp: Any, theta: Any) -> Any:
        return cp.pnorm(theta, self.p, approx=False)


@dataclass(frozen=True)
class ElasticNet:
    """r ‖θ‖₁ + (1 - r) ‖θ‖₂, for r = `l1_ratio`. It drops kernels, but keeps alike ones."""

    l1_ratio: float = 0.5

    def __post_init__(self) -> None:
        if not 0 <= self.l1_ratio <= 1:
            raise ValueError(f"l1_ratio is {self.l1_ratio}, but must be from 0 to 1.")

    def value(self, theta: Floats) -> float:
        return self.l1_ratio * _lp(theta, 1.0) + (1 - self.l1_ratio) * _lp(theta, 2.0)

    def dual(self, s: Floats) -> float:
        """The best θ is (s - t)₊ for a threshold t, which Dinkelbach's iteration finds."""
        ratio = 0.0
        while (theta := np.maximum(s - self.l1_ratio * ratio, 0)).any():
            ratio, before = float(theta @ s) / self.value(theta), ratio
            if ratio <= before * (1 + 1e-15):
                break
        return ratio

    def best_weights(self, sq_norms: Floats) -> Floats:
        theta: Floats = sq_norms ** (1 / 3)
        for _ in range(30):  # the condition of optimality; each pass at least halves the error
            slopes = self.l1_ratio + (1 - self.l1_ratio) * theta / (_lp(theta, 2.0) or 1)
            theta = np.sqrt(sq_norms / np.maximum(slopes, 1e-300))
        return theta

    def expression(self, cp: Any, theta: Any) -> Any:
        return self.l1_ratio * cp.norm1(theta) + (1 - self.l1_ratio) * cp.norm2(theta)


@dataclass(frozen=True)
class Grouped:
    """The `outer` norm of the groups' `inner` norms. By default whole groups are kept or dropped.

    `groups` gives each kernel's group, by any label.
    """

    groups: Sequence[Hashable]
    outer: float = 1.0
    inner: float = 2.0

    def __post_init__(self) -> None:
        for p in (self.outer, self.inner):
            Lp(p)

    def value(self, theta: Floats) -> float:
        return Lp(self.outer).value(self._each(Lp(self.inner).value, theta))

    def dual(self, s: Floats) -> float:
        return Lp(self.outer).dual(self._each(Lp(self.inner).dual, s))

    def best_weights(self, sq_norms: Floats) -> Floats:
        inner, outer = Lp(self.inner), Lp(self.outer)
        theta = inner.best_weights(sq_norms)
        sizes = np.maximum(self._each(inner.value, theta), 1e-300)
        costs = self._each(np.sum, sq_norms / np.maximum(theta, 1e-300)) * sizes
        for members, size, share in zip(
            self._members, sizes, outer.best_weights(costs), strict=True
        ):
            theta[members] *= share / size
        return theta

    def expression(self, cp: Any, theta: Any) -> Any:
        sizes = [Lp(self.inner).expression(cp, theta[members]) for members in self._members]
        return Lp(self.outer).expression(cp, cp.hstack(sizes))

    @cached_property
    def _members(self) -> list[list[int]]:
        members: dict[Hashable, list[int]] = {}
        for m, group in enumerate(self.groups):
            members.setdefault(group, []).append(m)
        return list(members.values())

    def _each(self, reduce: Callable[[Floats], float], values: Floats) -> Floats:
        if len(values) != len(self.groups):
            raise ValueError(
                f"There are {len(values)} kernels, but groups has {len(self.groups)} entries. "
                "Give one for each kernel."
            )
        return np.array([reduce(values[members]) for members in self._members])


def to_unit_norm(theta: Floats, norm: Norm, floor: float = 0.0) -> Floats:
    """Scale θ to norm 1, with no weight below `floor` times the largest."""
    raised: Floats = np.maximum(theta, floor * theta.max())
    return raised / (norm.value(raised) or 1)


@compiled
def _lp(x: Floats, p: float) -> float:
    top = total = 0.0
    for value in x:
        top = max(top, value)
    if top == 0 or p == np.inf:
        return top
    for value in x:
        total += (value / top) ** p  # near p = 1, the dual exponent would overflow a plain power
    return float(top * total ** (1 / p))

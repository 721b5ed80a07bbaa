"""The inner solver: an SVM on Σ θ_m K_m that stays warm while θ changes.

Its steps may be rough, but what it reports is computed in float64 from its β. So the
duality gap is exact whatever the steps' own precision.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from mklkernels.arrays import Bools, Floats
from mklkernels.losses import Loss

WORK_PER_CALL = 200_000_000
"""Entries that one compiled call may read: about a tenth of a second, so that Ctrl-C is noticed."""


@dataclass(frozen=True)
class Fit:
    """The solver's state for one θ. `primal` and `dual` bound the value of that fixed kernel."""

    theta: Floats
    beta: Floats  # empty, as are the scores, while they are on shards
    bias: float
    scores: Floats
    quadratic_forms: Floats  # βᵀK_mβ
    gain: float
    primal: float

    @property
    def dual(self) -> float:
        return self.gain - float(self.theta @ self.quadratic_forms) / 2


class InnerSolver(ABC):
    """Holds β, and `K_beta`: K_m β for each kernel, or Φᵀβ where kernels are explicit features."""

    loss: Loss

    def __init__(self, n: int, K_beta: Floats, sizes: Floats, constant: Bools) -> None:
        self.beta: Floats = np.zeros(n)
        self.K_beta = K_beta
        self.sizes = sizes
        """The mean of each kernel's diagonal."""
        self.constant = constant
        """Which kernels cannot tell any two samples apart."""

    def start(self, loss: Loss, factor: float = 1.0) -> None:
        """Take on a loss, from as near `factor` times the present β as it allows."""
        self.loss = loss
        self.beta = self.beta * factor
        self.K_beta *= factor
        self.move(loss.feasible(self.beta))

    def move(self, beta: Floats) -> None:
        """Set β, and bring `K_beta` up to date from the entries that changed."""
        raise NotImplementedError

    @abstractmethod
    def improve(self, theta: Floats, tol: float) -> None:
        """Improve β for θ, until no slope is more than `tol` from optimal or the steps run out."""

    @abstractmethod
    def quadratic_forms(self) -> Floats:
        """Return βᵀK_mβ for every kernel."""

    @abstractmethod
    def assess(self, theta: Floats) -> Fit:
        """Return the present β's figures for θ."""

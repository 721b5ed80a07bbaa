"""Novelty detection."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from mklkernels.arrays import Floats, Ints
from mklkernels.estimators.base import BaseMKL
from mklkernels.norms import Norm


class MKLOneClass(OutlierMixin, BaseMKL):  # type: ignore[misc]
    """A one-class SVM that learns a weight for each kernel. See docs/kernels.md for the parameters.

    About the share `nu` of the training samples falls outside.
    """

    def __init__(
        self, kernels: Any = None, *, p: float | Norm = 4 / 3, nu: float = 0.5,
        normalize: bool = True, solver: str = "auto", tol: float = 1e-3, max_iter: int = 2000,
        memory: float = 4.0, n_landmarks: int = 1000, n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:  # fmt: skip
        self.kernels, self.p, self.nu, self.normalize = kernels, p, nu, normalize
        self.solver, self.tol, self.max_iter, self.memory = solver, tol, max_iter, memory
        self.n_landmarks, self.n_jobs, self.random_state = n_landmarks, n_jobs, random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn where the samples lie. `y` is ignored."""
        return super().fit(X, y, sample_weight)

    def decision_function(self, X: Any) -> Floats:
        """Return a score that is negative for outliers."""
        return self._scores(X)[:, 0]

    def score_samples(self, X: Any) -> Floats:
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Ints:
        """Return -1 for outliers and +1 for the others."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _loss(self) -> dict[str, Any]:
        return {"loss": "one_class", "nu": self.nu}

    def _targets(self, y: Any, weights: Floats) -> tuple[Floats, Floats]:
        return np.zeros((len(weights), 1)), weights[:, None]

    def _take(self, *solved: Any) -> None:
        super()._take(*solved)
        self.offset_ = -float(self.intercept_[0])

"""Regression."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from mklkernels.arrays import Floats
from mklkernels.estimators.base import BaseMKL
from mklkernels.losses import REGRESSION
from mklkernels.norms import Norm


class MKLRegressor(RegressorMixin, BaseMKL):  # type: ignore[misc]
    """A regressor that learns a weight for each kernel. See docs/kernels.md for the parameters."""

    def __init__(
        self, kernels: Any = None, *, p: float | Norm = 4 / 3, C: float = 1.0,
        loss: str = "epsilon_insensitive", epsilon: float = 0.1, normalize: bool = True,
        solver: str = "auto", tol: float = 1e-3, max_iter: int = 2000, memory: float = 4.0,
        n_landmarks: int = 1000, n_jobs: int | None = None, random_state: Any = 0,
    ) -> None:  # fmt: skip
        self.kernels, self.p, self.C, self.loss = kernels, p, C, loss
        self.epsilon, self.normalize = epsilon, normalize
        self.solver, self.tol, self.max_iter, self.memory = solver, tol, max_iter, memory
        self.n_landmarks, self.n_jobs, self.random_state = n_landmarks, n_jobs, random_state

    def predict(self, X: Any) -> Floats:
        return self._scores(X)[:, 0]

    def _loss(self) -> dict[str, Any]:
        if self.loss not in REGRESSION:
            raise ValueError(f"loss is {self.loss!r}. Choose from {', '.join(REGRESSION)}.")
        return {"loss": self.loss, "epsilon": self.epsilon}

    def _targets(self, y: Any, weights: Floats) -> tuple[Floats, Floats]:
        if y is None:
            raise ValueError("MKLRegressor requires y to be passed, but the target y is None.")
        y = column_or_1d(
            check_array(y, dtype=np.float64, ensure_2d=False, input_name="y"), warn=True
        )
        check_consistent_length(y, weights)
        # The linear solver regularises the bias, which should pull toward the data, not zero.
        self._centre = float(np.median(np.unique(y[weights > 0])))
        return (y - self._centre)[:, None], weights[:, None]

    def _take(self, *solved: Any) -> None:
        super()._take(*solved)
        self.intercept_ = self.intercept_ + self._centre

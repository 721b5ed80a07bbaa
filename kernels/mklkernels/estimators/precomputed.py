"""Precomputed kernels for an estimator: shape (n_samples, n_training_samples, n_kernels).

With the kernel as the last axis, scikit-learn's cross-validation cuts rows and columns correctly.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklkernels.functions.kernel import unit_variance_scale
from mklkernels.solvers.checks import as_kernels

FOR_MATRICES = "For matrices, give kernels='precomputed', and np.stack(Ks, axis=-1) as X."


class Precomputed:
    """Has the methods of `Bank`."""

    def fit(self, X: Floats, kept: Ints, normalize: bool, dtype: type) -> Floats:
        """Return the kernels among the samples `kept`, as the solvers take them."""
        self._shape, self._kept = X.shape[1:], kept
        self.names = [str(m) for m in range(X.shape[2])]
        Ks: Floats = np.empty((X.shape[2], len(kept), len(kept)), dtype)
        for at, i in enumerate(kept):  # row by row, the transposition stays in the cache
            Ks[:, at] = (X[i] if len(kept) == len(X) else X[i, kept]).T
        Ks = as_kernels(Ks)
        self._scales = np.array([unit_variance_scale(K) if normalize else 1.0 for K in Ks])
        Ks *= self._scales.astype(dtype)[:, None, None]
        return Ks

    def scores(self, X: Floats, weights: Floats, coef: Floats, planes: None) -> Floats:
        self._check(X)
        support = np.flatnonzero(coef.any(axis=0))
        factors = coef[:, support, None] * (weights * self._scales)[:, None]
        parts = np.array_split(X, 1 + X.size // 20_000_000)
        return np.vstack(
            [np.tensordot(K[:, self._kept[support]], factors, ((1, 2), (1, 2))) for K in parts]
        )

    def matrices(self, X: Floats, Y: Any = None) -> Iterator[Floats]:
        if X.shape[2] != len(self.names) or Y is not None:
            raise ValueError(f"Pass the {len(self.names)} precomputed kernels as X, and no Y.")
        yield np.moveaxis(X * self._scales, 2, 0)

    def _check(self, X: Floats) -> None:
        if X.shape[1:] != self._shape:
            raise ValueError(
                f"Precomputed kernels have shape {X.shape}, but (n_samples, {self._shape[0]}, "
                f"{self._shape[1]}) is needed: every kernel against every training sample."
            )
        _check_finite(X)


def _check_finite(X: Floats) -> None:
    if not np.isfinite(X.sum()):
        m = np.argwhere(~np.isfinite(X))[0, -1]
        raise ValueError(f"Kernel {m} holds NaN or infinity. Check the features that it came from.")


def check_square(X: Floats) -> None:
    _check_finite(X)
    if X.ndim != 3 or X.shape[0] != X.shape[1]:
        hint = (
            "Stack them with np.stack(Ks, axis=-1)."
            if X.shape[1] == X.shape[2]
            else "Train on all pairs."
        )
        raise ValueError(
            f"Precomputed kernels have shape {X.shape}, so kernel 0 is not square. Training "
            f"needs (n_samples, n_samples, n_kernels). {hint}"
        )

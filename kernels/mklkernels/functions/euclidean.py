"""Kernels that stand on dot products."""

import numpy as np
from numpy.typing import ArrayLike

from mklkernels.arrays import Floats
from mklkernels.compiled import compiled
from mklkernels.functions.inputs import as_rows

FEW_ROWS = 32
"""Up to this many rows of Y, each column of a kernel has the same bits whatever the others are."""


def products(A: Floats, B: Floats) -> Floats:
    """Return A Bᵀ. A matrix product rounds by shape and position; single dot products do not."""
    K: Floats = np.vecdot(A[:, None], B) if len(B) <= FEW_ROWS else A @ B.T
    return K


def linear_kernel(X: ArrayLike, Y: ArrayLike | None = None) -> Floats:
    """Return x · y, shape (len(X), len(Y))."""
    return products(*as_rows(X, Y))


def rbf_kernel(X: ArrayLike, Y: ArrayLike | None = None, gamma: float = 1.0) -> Floats:
    """Return exp(-gamma ‖x - y‖²), shape (len(X), len(Y))."""
    A, B = as_rows(X, Y)
    centred = A - A[:1]  # far from the origin, dot products would round the distances away
    K = squared_distances(centred, None if B is A else B - A[:1])
    K *= -gamma
    return np.exp(K, out=K)


def squared_distances(X: ArrayLike, Y: ArrayLike | None = None) -> Floats:
    """Return ‖x - y‖², shape (len(X), len(Y))."""
    A, B = as_rows(X, Y)
    D = products(A, B)
    if A is B:
        lengths_a = lengths_b = D.diagonal().copy()
    else:
        lengths_a, lengths_b = np.vecdot(A, A), np.vecdot(B, B)
    _products_to_distances(D, lengths_a, lengths_b)
    return D


@compiled
def _products_to_distances(D: Floats, lengths_a: Floats, lengths_b: Floats) -> None:
    for i in range(D.shape[0]):
        for j in range(D.shape[1]):
            D[i, j] = max((lengths_a[i] + lengths_b[j]) - (D[i, j] + D[i, j]), np.float32(0))

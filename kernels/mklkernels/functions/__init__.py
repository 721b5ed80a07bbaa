"""Kernel functions by name, and the normalisation that makes their weights comparable.

A kernel on a distance d is exp(-gamma d), with gamma = 1 / (the mean of d over the training pairs)
unless it is given. Every kernel is then scaled to unit variance in its feature space:
mean(diag K) - mean(K) = 1 (Kloft et al., JMLR 12, 2011). Both are fitted on training rows alone.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mklkernels.arrays import Floats
from mklkernels.functions.euclidean import linear_kernel, squared_distances
from mklkernels.functions.histogram import chi2_distances, hellinger_kernel, intersection_kernel


@dataclass(frozen=True)
class Kernel:
    """A function of two sets of rows, with its width and scale."""

    pairwise: Callable[[Any, Any], Floats]
    is_distance: bool = False
    needs_histograms: bool = False
    gamma: float | None = None
    scale: float = 1.0

    def __call__(self, X: Any, Y: Any) -> Floats:
        """Return the kernel matrix, shape (len(X), len(Y))."""
        K = self._similarities(self.pairwise(X, Y))
        K *= self.scale
        return K

    def fit(self, X: Any) -> tuple[Self, Floats]:
        """Return this kernel normalised on the rows of X, and its matrix for them."""
        K = self.pairwise(X, X)
        fitted = self
        if self.is_distance and self.gamma is None:
            fitted = replace(self, gamma=1 / (_mean(K) or 1.0))
        K = fitted._similarities(K)
        scale = unit_variance_scale(K)
        K *= scale
        return replace(fitted, scale=scale), K

    def _similarities(self, values: Floats) -> Floats:
        if self.is_distance:
            values *= -(1.0 if self.gamma is None else self.gamma)
            np.exp(values, out=values)
        return values


KERNELS = {
    "chi2": Kernel(chi2_distances, is_distance=True, needs_histograms=True),
    "intersection": Kernel(intersection_kernel, needs_histograms=True),
    "hellinger": Kernel(hellinger_kernel, needs_histograms=True),
    "rbf": Kernel(squared_distances, is_distance=True),
    "linear": Kernel(linear_kernel),
}


def unit_variance_scale(K: Floats) -> float:
    """Return the factor that gives the square kernel K unit variance, or 0 if K is constant."""
    diagonal = float(K.diagonal().mean(dtype=np.float64))
    variance = diagonal - _mean(K)
    return 1 / variance if variance > 8 * np.finfo(K.dtype).eps * abs(diagonal) else 0.0


def _mean(K: Floats) -> float:
    return float(K.mean(axis=1).mean(dtype=np.float64))

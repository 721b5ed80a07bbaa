"""A kernel function with the normalisation that makes its weight comparable to others'.

A kernel on a distance d is exp(-gamma d), with gamma = 1 / (the mean of d over the training pairs)
unless it is given. Every kernel is then scaled to unit variance in its feature space:
mean(diag K) - mean(K) = 1 (Kloft et al., JMLR 12, 2011). Both are fitted on training rows alone.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mklkernels.arrays import Counts, Floats
from mklkernels.functions.inputs import as_matrix


@dataclass(frozen=True, repr=False)
class Kernel:
    """A function of two sets of rows, with its width and scale."""

    pairwise: Callable[[Any, Any], Floats]
    is_distance: bool = False
    needs_histograms: bool = False
    shift_free: bool = False
    """Whether shifting all rows alike changes nothing but a model's bias."""
    gamma: float | None = None
    scale: float = 1.0
    encode: Callable[[Any], Any] = as_matrix
    """Turns an estimator's columns into the rows that `pairwise` takes."""
    feature_map: Callable[[Any], Floats | Counts] | None = None
    """Gives features whose dot products are exactly `pairwise`, if there are such."""

    def __repr__(self) -> str:
        name = getattr(getattr(self.pairwise, "func", self.pairwise), "__name__", "function")
        options = getattr(self.pairwise, "keywords", {}) | (
            {"gamma": self.gamma} if self.gamma else {}
        )
        return f"Kernel({', '.join([name, *(f'{k}={v}' for k, v in options.items())])})"

    def __call__(self, X: Any, Y: Any) -> Floats:
        """Return the kernel matrix, shape (len(X), len(Y))."""
        K = self._similarities(self._values(X, Y))
        K *= self.scale
        return K

    def fit(self, X: Any, normalize: bool = True) -> tuple[Self, Floats]:
        """Return this kernel fitted to the rows of X, and its matrix for them."""
        K = self._values(X, X)
        fitted = self
        if self.is_distance and self.gamma is None:
            fitted = replace(self, gamma=1 / (_mean(K) or 1.0))
        K = fitted._similarities(K)
        scale = unit_variance_scale(K) if normalize else self.scale
        K *= scale
        return replace(fitted, scale=scale), K

    def fit_sample(self, X: Any, sample: Any, normalize: bool = True) -> Self:
        """Return this kernel fitted to X, judging by the rows `sample` alone."""
        return self.fit(X[sample], normalize)[0]

    def names(self, name: str, X: Any) -> list[str]:
        """Return a name for each kernel that this one stands for on X."""
        return [name]

    def features(self, X: Any) -> Floats | Counts:
        assert self.feature_map is not None
        features = self.feature_map(X)
        if isinstance(features, Counts):
            return replace(features, scales=features.scales * self.scale)
        return np.asarray(features * self.scale**0.5)

    @property
    def has_features(self) -> bool:
        return self.feature_map is not None

    def _values(self, X: Any, Y: Any) -> Floats:
        K = self.pairwise(X, Y)
        if K.shape != (len(X), len(Y)):
            raise ValueError(
                f"it returned shape {K.shape} for {len(X)} and {len(Y)} rows. "
                "A kernel takes two sets of rows, and returns a value for every pair."
            )
        return K

    def _similarities(self, values: Floats) -> Floats:
        if self.is_distance:
            values *= -(1.0 if self.gamma is None else self.gamma)
            np.exp(values, out=values)
        return values


def unit_variance_scale(K: Floats) -> float:
    """Return the factor that gives the square kernel K unit variance, or 0 if K is constant."""
    diagonal = float(K.diagonal().mean(dtype=np.float64))
    variance = diagonal - _mean(K)
    if not variance >= -1e-4 * abs(diagonal):
        return 1.0  # it is no kernel, which the solver's checks will say
    return 1 / variance if variance > 8 * np.finfo(K.dtype).eps * abs(diagonal) else 0.0


def _mean(K: Floats) -> float:
    return float(K.mean(axis=1).mean(dtype=np.float64))

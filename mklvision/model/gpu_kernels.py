"""The presets' kernels, between rows that are on a GPU. Any other is computed on the processor."""

from mklkernels import Kernel
from mklvision.views.arrays import Array, library

_VALUES_AT_ONCE = 2**25


def _squared_distances(X: Array, Y: Array) -> Array:
    return (X * X).sum(1)[:, None] + (Y * Y).sum(1) - 2 * X @ Y.T


def _chi2_distances(X: Array, Y: Array) -> Array:
    """By the identity of `mklkernels.chi2_distances`. An empty bin's reciprocal is infinite."""
    reciprocals, rows = 1 / Y, max(1, _VALUES_AT_ONCE // Y.numel())
    shared = [(part[:, None] + reciprocals).reciprocal_().sum(2) for part in (1 / X).split(rows)]
    return X.sum(1)[:, None] + Y.sum(1) - 4 * library(X).cat(shared)


DISTANCES = {"rbf": _squared_distances, "chi2": _chi2_distances}


def gpu_kernel(name: str, kernel: Kernel, X: Array, Y: Array) -> Array:
    """Return the fitted `kernel`, whose `name` is among `DISTANCES`; shape (len(X), len(Y))."""
    return (DISTANCES[name](X, Y).clip(min=0) * -(kernel.gamma or 1)).exp() * kernel.scale

"""Checks on kernels and labels, with messages that name the kernel and the cause."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mklkernels.arrays import Floats, is_number
from mklkernels.compiled import compiled
from mklkernels.losses import LOSSES

_ROUNDING = 1e-4  # of the largest entry: what a float32 distance expansion can leave


def as_kernels(Ks: ArrayLike, check: bool = True, names: Sequence[str] | None = None) -> Floats:
    """Return `Ks` as one contiguous array; with `check`, a finite and exactly symmetric one.

    The caller's array is never changed, and is copied only if its type or symmetry needs mending.
    """
    if isinstance(Ks, list | tuple):
        for m, K in enumerate(Ks):
            if np.shape(K) != np.shape(Ks[0]):
                raise ValueError(
                    f"Kernel {m} has shape {np.shape(K)} but kernel 0 has {np.shape(Ks[0])}. "
                    "Compute every kernel on the same samples."
                )
    given = np.asarray(Ks)
    if given.ndim != 3 or 0 in given.shape:
        raise ValueError(
            f"The kernels have shape {given.shape}, but (n_kernels, n, n) is needed. "
            "Pass a single kernel as [K]."
        )
    if given.shape[1] != given.shape[2]:
        raise ValueError(
            f"Kernel 0 has shape {given.shape[1:]}, which is not square. Training needs the kernel "
            "between all pairs of training samples, stacked as (n_kernels, n, n)."
        )
    single = given.dtype in (np.float16, np.float32)
    kernels: Floats = np.ascontiguousarray(given, dtype=np.float32 if single else np.float64)
    for m, K in enumerate(kernels if check else ()):
        name = repr(names[m]) if names else m
        largest = max(K.max(), -K.min())
        if not largest < 1e30:
            cause = "NaN or infinity" if not np.isfinite(largest) else f"the value {largest:g}"
            raise ValueError(f"Kernel {name} holds {cause}. Check the features that it came from.")
        difference, i, j = _largest_asymmetry(K)
        if difference > _ROUNDING * largest:
            raise ValueError(
                f"Kernel {name} is not symmetric: K[{i}, {j}] = {K[i, j]:g} but K[{j}, {i}] = "
                f"{K[j, i]:g}. Its rows and columns must be the same samples in the same order."
            )
        # A kernel's largest entry is on its diagonal, where a distance has zeros.
        if K.diagonal().min() < -_ROUNDING * largest or K.diagonal().max() < largest / 100:
            raise indefinite(name)
        if difference > 0:
            if np.may_share_memory(kernels, given):
                kernels = kernels.copy()
            kernels[m] = (K + K.T) / 2
    return kernels


def indefinite(name: str | int) -> ValueError:
    return ValueError(
        f"Kernel {name} is indefinite, so it is no kernel. If it is a distance, use "
        "exp(-distance); otherwise clip its negative eigenvalues, or add to its diagonal."
    )


def as_sample_weights(given: ArrayLike | None, shape: tuple[int, ...], n: int) -> Floats:
    """Return the weights for targets of this shape, as (1, n) or (n_tags, n)."""
    if len(shape) not in (1, 2) or shape[0] != n or 0 in shape:
        raise ValueError(
            f"y has shape {shape} but the kernels have {n} samples. "
            f"Give it the shape ({n},) or ({n}, n_tags)."
        )
    weights = np.ones(n) if given is None else np.asarray(given, np.float64)
    if weights.shape not in ((n,), shape):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n} samples.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any(axis=0).all()):
        raise ValueError("Each sample_weight must be finite and at least zero, and not all zero.")
    return weights.reshape(n, -1).T


def as_targets(y: Any, weights: Floats, signs: bool) -> Floats:
    """Return targets with shape (n_tags, n). With `signs` they must be +1, -1 or 0 (unknown)."""
    if y.dtype.kind not in "iuf" or (signs and not ((y == 0) | (np.abs(y) == 1)).all()):
        raise ValueError(
            f"y holds {np.unique(y)[:6].tolist()}, but only "
            f"{'+1, -1 and 0 (unknown)' if signs else 'numbers'} are allowed. Recode the labels."
        )
    if not np.isfinite(y).all():
        raise ValueError("y holds NaN or infinity. Drop those samples.")
    tags = np.ascontiguousarray(y.reshape(len(y), -1).T, dtype=np.float64)
    counted = tags * weights
    for t in np.flatnonzero(signs & ((counted.max(axis=1) <= 0) | (counted.min(axis=1) >= 0))):
        raise ValueError(
            f"{'y' if y.ndim == 1 else f'Column {t} of y'} has at most one class. "
            "It needs both +1 and -1; a 0 means unknown, not negative."
        )
    return tags


def check_loss(loss: str, epsilon: float, nu: float) -> None:
    if loss not in LOSSES:
        raise ValueError(f"There is no loss {loss!r}. Choose from {', '.join(LOSSES)}.")
    if not 0 <= epsilon < np.inf:
        raise ValueError(f"epsilon is {epsilon}, but must be at least 0.")
    if not 0 < nu <= 1:
        raise ValueError(f"nu is {nu}, but must be above 0 and at most 1.")


def check_positive(**values: float) -> None:
    for name, value in values.items():
        if not (is_number(value) and 0 < value < np.inf):
            raise ValueError(f"{name} is {value!r}, but must be a finite number above 0.")


@compiled
def _largest_asymmetry(K: Floats) -> tuple[float, int, int]:
    largest, row, column = 0.0, 0, 0
    for top in range(0, len(K), 32):  # in strips, so that the columns are read from the cache
        for j in range(top, len(K)):
            for i in range(top, min(top + 32, len(K))):
                if abs(K[i, j] - K[j, i]) > largest:
                    largest, row, column = abs(K[i, j] - K[j, i]), i, j
    return largest, row, column

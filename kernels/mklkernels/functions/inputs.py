"""Checks on the rows that kernel functions take."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mklkernels.arrays import Floats


def as_matrix(columns: ArrayLike) -> Floats:
    """Return one column, or several, as a finite matrix."""
    values = np.asarray(columns)
    return as_rows(values.reshape(len(values), -1), None)[0]


def as_rows(X: ArrayLike, Y: ArrayLike | None, histograms: bool = False) -> tuple[Floats, Floats]:
    """Return X and Y as matrices of one dtype: float32 if both fit it, else float64.

    The same array is returned twice when Y is None or X, so callers can exploit the symmetry.
    """
    named = {"X": np.asarray(X)} | ({} if Y is None or Y is X else {"Y": np.asarray(Y)})
    single = all(A.dtype in (np.float16, np.float32) for A in named.values())
    rows: list[Any] = []
    for name, given in named.items():
        A = np.ascontiguousarray(given, dtype=np.float32 if single else np.float64)
        if A.ndim != 2:
            raise ValueError(f"{name} has shape {A.shape}. Give it one row per sample.")
        lowest, highest = A.min(initial=0), A.max(initial=0)
        if not (np.isfinite(lowest) and np.isfinite(highest)):
            raise ValueError(f"{name} holds NaN or infinity. Fill or drop those values.")
        if histograms and np.less(lowest, 0):
            raise ValueError(
                f"{name} holds the negative value {lowest:g}, but this kernel compares histograms. "
                "Use the RBF or linear kernel for signed features."
            )
        rows.append(A)
    if rows[0].shape[1] != rows[-1].shape[1]:
        raise ValueError(
            f"X has {rows[0].shape[1]} columns but Y has {rows[-1].shape[1]}. "
            "Describe both with the same features."
        )
    return rows[0], rows[-1]

"""The array types that kernel functions and solvers share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def is_number(value: object) -> bool:
    return isinstance(value, int | float | np.integer | np.floating)


@dataclass(frozen=True)
class Counts:
    """Features that count things, such as k-mers, for one or several kernels.

    Each entry of a row of `columns` adds one to that column; column 0 stands for nothing.
    """

    columns: Ints
    """Unsigned, shape (n, n_entries)."""
    widths: Ints
    """The number of columns of each kernel, which follow each other from column 1."""
    scales: Floats
    """A factor on each kernel."""


def unit_rows(X: Floats, shortest: float = 1e-12, out: Floats | None = None) -> Floats:
    """Return the rows at unit length. One that is shorter than `shortest` stays short."""
    scaled: Floats = np.divide(X, np.maximum(np.sqrt(np.vecdot(X, X)), shortest)[:, None], out=out)
    return scaled

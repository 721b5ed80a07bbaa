"""From views to kernels. Histograms are compared at unit sum, all else centred at unit length."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mklkernels import KERNELS, Kernel
from mklkernels.arrays import Floats


@dataclass(frozen=True)
class ViewKernel:
    """The kernel of one view, with what it learned from the training pictures."""

    kernel: Kernel
    centre: Floats
    """Empty for histograms."""

    @classmethod
    def fit(cls, name: str, views: ArrayLike) -> tuple[Self, Floats]:
        """Return the fitted kernel, and its matrix for the training pictures."""
        kernel, rows = KERNELS[name], np.array(views, np.float32)
        centre = (
            np.zeros(0, np.float32)
            if kernel.needs_histograms
            else _to_unit_length(rows).mean(axis=0)
        )
        kernel, K = kernel.fit(cls(kernel, centre)._normalise(rows))
        return cls(kernel, centre), K

    def rows(self, views: ArrayLike) -> Floats:
        """Return views as the float32 rows that the kernel compares."""
        return self._normalise(np.array(views, np.float32))

    def _normalise(self, rows: Floats) -> Floats:
        if self.kernel.needs_histograms:
            rows /= np.maximum(rows.sum(axis=1, keepdims=True), 1e-12)
            return rows
        rows = _to_unit_length(rows)
        rows -= self.centre
        return _to_unit_length(rows, 1e-3)  # a view that never varies must not blow up rounding


def _to_unit_length(rows: Floats, shortest: float = 1e-12) -> Floats:
    rows /= np.maximum(np.sqrt(np.vecdot(rows, rows)), shortest)[:, None]
    return rows

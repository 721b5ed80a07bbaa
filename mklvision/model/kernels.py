"""From views to kernels. Histograms are compared at unit sum, all else centred at unit length."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mklkernels import KERNELS, Kernel
from mklkernels.arrays import Floats, unit_rows
from mklkernels.functions.euclidean import products
from mklvision.base.settings import ViewSettings

_WHITENED = 32  # the strongest directions


@dataclass(frozen=True)
class ViewKernel:
    """The kernel of one view, with what it learned from the training pictures."""

    kernel: Kernel
    centre: Floats
    """Empty for histograms."""
    damping: Floats
    """D, shape (n_directions, n_columns): a row x becomes x - DᵀDx."""

    @classmethod
    def fit(
        cls, settings: ViewSettings, views: ArrayLike, centred: bool = True
    ) -> tuple[Self, Floats]:
        """Return the fitted kernel, and its matrix for the training pictures."""
        kernel, rows = KERNELS[settings.kernel], np.array(views, np.float32)
        centre, damping = np.zeros(0, np.float32), rows[:0].copy()
        if not kernel.needs_histograms:
            centre = unit_rows(rows, out=rows).mean(axis=0) * centred
            if settings.whitening and centred:
                damping = _fit_damping(unit_rows(rows - centre, 1e-3), settings.whitening)
        kernel, K = kernel.fit(cls(kernel, centre, damping)._normalise(rows))
        return cls(kernel, centre, damping), K

    def rows(self, views: ArrayLike) -> Floats:
        """Return views as the float32 rows that the kernel compares."""
        return self._normalise(np.array(views, np.float32))

    def _normalise(self, rows: Floats) -> Floats:
        if self.kernel.needs_histograms:
            rows /= np.maximum(rows.sum(axis=1, keepdims=True), 1e-12)
            return rows
        rows = unit_rows(rows, out=rows)
        rows -= self.centre
        if len(self.damping):
            amounts = np.ascontiguousarray(products(self.damping, rows).T)
            rows -= products(np.ascontiguousarray(self.damping.T), amounts).T
        return unit_rows(rows, 1e-3, rows)  # a view that never varies must not blow up rounding


def _fit_damping(rows: Floats, whitening: float) -> Floats:
    """Shrink the strongest directions, which tell the scene and drown small things."""
    count = min(_WHITENED, len(rows) // 2, rows.shape[1] - 1)
    basis: Floats = np.random.default_rng(0).standard_normal(
        (rows.shape[1], 2 * count + 2), np.float32
    )
    for _ in range(4):  # subspace iteration: far cheaper than all directions
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    _, sizes, turned = np.linalg.svd(rows @ basis, full_matrices=False)
    kept = (max(sizes[count], 0.05 * sizes[0]) / np.maximum(sizes[:count], 1e-12)) ** (
        2 * whitening
    )
    return np.asarray(np.sqrt(1 - np.minimum(kept, 1))[:, None] * turned[:count] @ basis.T)

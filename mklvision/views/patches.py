"""DINOv2's tokens with their places, as a view that the cache can hold. Maps are made of them."""

from typing import NamedTuple, Self

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklvision.base.settings import ViewSettings
from mklvision.views.features import LocalFeatures

PATCHES = "network patches"
"""The view's name. It has no kernel, and only those who ask for it pay for it."""
PATCH_VIEW = {PATCHES: ViewSettings(source="network", pooling=PATCHES)}
FLAWS = "flaw patches"
"""The same for the fine cells of the source `flaws`."""
FLAW_VIEW = {FLAWS: ViewSettings(source="flaws", pooling=PATCHES)}


class Patches(NamedTuple):
    tokens: Floats
    """float16, shape (n, width). A merged token stands for several patches."""
    summary: Floats
    """The class token."""
    grid: Ints
    """Each patch's token, shape (rows, columns), over the whole upright picture."""

    @classmethod
    def of(cls, view: Floats) -> Self:
        """Return what `packed` put into a view."""
        numbers = view.view(np.int32)
        rows, columns, width = numbers[:3].tolist()
        end = 3 + rows * columns
        values = view[2 * end :].reshape(-1, width)
        return cls(values[1:], values[0], numbers[3:end].reshape(rows, columns))

    def per_token(self, values: Floats) -> Floats:
        """Return each token's mean of values that are given on the grid."""
        cells, n = self.grid.ravel(), len(self.tokens)
        counts = np.maximum(np.bincount(cells, minlength=n), 1)
        return (np.bincount(cells, values.ravel(), n) / counts).astype(np.float32)


def packed(features: LocalFeatures) -> Floats:
    """Return the features as one row of float16, in which the whole numbers keep their bits."""
    tokens, grid = np.vstack([features.summary, features.on_host().descriptors]), features.grid
    numbers = np.concatenate([[*grid.shape, tokens.shape[1]], grid.ravel()]).astype(np.int32)
    return np.concatenate([numbers.view(np.float16), tokens.astype(np.float16).ravel()])

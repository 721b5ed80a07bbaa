"""A first look at the pictures: the main directions of good patches, and the near-duplicates."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from mklkernels.arrays import Bools, Floats, Ints, unit_rows
from mklvision.learning.duplicates import find_groups
from mklvision.model.anomaly import PatchScorer

_AXES = 96
_PATCHES = 256  # of each picture, for the directions
_CELLS, _DIMENSIONS = 4, 256
_NEAR = 0.7  # a correlation of 0.65: one part at two exposures has about 0.85, two parts under 0.5


class Survey:
    """Is given each picture's `patch_views` in turn."""

    def __init__(self) -> None:
        self._rng, self._directions = np.random.default_rng(0), np.zeros((0, 0), np.float32)
        self._layouts, self._moments = list[Floats](), dict[int, Floats]()

    def add(self, grids: list[Floats], is_good: bool) -> None:
        layout = _layout(grids[-2])
        if not self._directions.size:
            self._directions = self._rng.standard_normal((len(layout), _DIMENSIONS), np.float32)
        self._layouts.append(layout @ self._directions)
        for m, grid in enumerate(grids) if is_good else ():
            rows = grid.reshape(-1, grid.shape[2])
            sample = rows[self._rng.integers(len(rows), size=_PATCHES)]
            with_ones = np.column_stack([sample, np.ones(_PATCHES)])
            self._moments[m] = self._moments.get(m, 0) + with_ones.T @ with_ones

    def scorers(self) -> list[PatchScorer]:
        """Return for each view a scorer that only projects."""
        scorers = []
        for moments in self._moments.values():
            centre, squares = (
                moments[-1, :-1] / moments[-1, -1],
                moments[:-1, :-1] / moments[-1, -1],
            )
            axes = np.linalg.eigh(squares - np.outer(centre, centre))[1][:, ::-1][:, :_AXES]
            width = axes.shape[1]
            parts = centre, axes, np.zeros((0, width)), np.zeros(1), np.zeros(width)
            scorers.append(PatchScorer(*(np.ascontiguousarray(p, np.float32) for p in parts)))
        return scorers

    def groups(self, good: Bools, names: Iterable[str] | None) -> Ints:
        """Return a number for each picture, which those of one part or of one name share."""
        layouts = np.array(self._layouts)
        fingerprints = unit_rows(layouts - layouts.mean(axis=0))
        labels = good[:, None].astype(np.int8)
        return find_groups(fingerprints, labels, None if names is None else list(names), _NEAR)


def _layout(tokens: Floats) -> Floats:
    """Return how each region differs from the whole, which another exposure hardly changes."""
    down, across = (
        [slice(a, max(b, a + 1)) for a, b in pairwise(np.arange(_CELLS + 1) * n // _CELLS)]
        for n in tokens.shape[:2]
    )
    cells = np.array(
        [tokens[rows, columns].mean(axis=(0, 1)) for rows in down for columns in across]
    )
    return np.asarray(cells - cells.mean(axis=0)).ravel()

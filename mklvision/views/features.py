"""Local features: what every source makes of a picture, and the grids that they are taken on."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mklkernels.arrays import Floats, Ints
from mklkernels.compiled import compiled
from mklvision.base.errors import MklvisionError
from mklvision.pictures.decoding import Pixels, shrink
from mklvision.views.arrays import Array, joined, on_host

GRID = 12
"""Cells along each side for histogram sources. Pyramids of 1, 2, 3, 4 and 6 divide it evenly."""

HISTOGRAM_PIXELS = 256 * 256


class LocalFeatures(NamedTuple):
    descriptors: Array
    """float32, shape (n, d). A network's may still be on its GPU."""
    positions: Floats
    """Each descriptor's (down, across), from 0 to 1."""
    summary: Floats = np.zeros(0, np.float32)
    """One descriptor of the whole picture, for sources that have one."""
    grid: Ints = np.zeros((0, 0), np.int64)
    """For DINOv2, the descriptor that stands for each cell of a grid over the picture."""

    @classmethod
    def joined(cls, parts: Sequence[LocalFeatures]) -> LocalFeatures:
        """Return the descriptors of several pictures or tiles, with a row of summary for each."""
        descriptors, positions, summaries, _ = zip(*parts, strict=True)
        return cls(joined(descriptors), joined(positions), np.array(summaries))

    def on_host(self) -> LocalFeatures:
        return self._replace(descriptors=on_host(self.descriptors))

    def cells(self, rows: int, columns: int) -> Ints:
        """Return the cell of each descriptor in a grid that is numbered row by row."""
        if rows * columns == 1:
            return np.zeros(len(self.positions), np.int64)
        at = np.minimum(self.positions * (rows, columns), (rows - 1, columns - 1)).astype(np.int64)
        return np.asarray(at[:, 0] * columns + at[:, 1])


def as_one_feature(vector: ArrayLike, source: str) -> LocalFeatures:
    """Return the features for a source that describes the whole picture by one vector."""
    values = np.asarray(vector, np.float32)
    if values.ndim != 1 or not values.size or not np.isfinite(values).all():
        raise MklvisionError(
            f"The source {source!r} returned something of shape {values.shape} that is no vector "
            "of finite numbers. Repair it, or leave out its views."
        )
    return LocalFeatures(values[None], grid_positions(1, 1))


def grid_positions(rows: int, columns: int, margin: float = 0.5) -> Floats:
    """Return the positions of a grid whose outer points lie `margin` steps from the edges."""
    down, across = ((np.arange(n) + margin) / (n - 1 + 2 * margin) for n in (rows, columns))
    positions = np.empty((rows, columns, 2), np.float32)
    positions[..., 0], positions[..., 1] = down[:, None], across
    return positions.reshape(-1, 2)


_GRID_POSITIONS = grid_positions(GRID, GRID)


def on_grid(cells: Floats) -> LocalFeatures:
    """Return the features for an array of shape (GRID, GRID, d)."""
    return LocalFeatures(cells.reshape(GRID * GRID, -1), _GRID_POSITIONS)


def grey(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def small_grey(pixels: Pixels) -> Pixels:
    """Return the picture as the grey histograms take it. One that is so already stays."""
    return shrink(pixels if pixels.ndim == 2 else grey(pixels), HISTOGRAM_PIXELS)


def count_codes(codes: Ints, n_bins: int) -> Floats:
    """Return the share of all pixels that has each code in each cell, as (GRID, GRID, n_bins)."""
    counts = np.zeros((GRID, GRID, n_bins), np.float32)
    _count(codes, _cell_starts(codes.shape[0]), _cell_starts(codes.shape[1]), counts)
    return counts


@lru_cache(256)
def _cell_starts(n: int) -> Ints:
    """Return where each cell begins along a side of `n` pixels, and where the last one ends."""
    return np.searchsorted((2 * np.arange(n) + 1) * GRID // (2 * n), np.arange(GRID + 1))


@compiled
def _count(codes: Ints, rows: Ints, columns: Ints, counts: Floats) -> None:
    whole = np.zeros(counts.shape[1:], np.int32)  # floats would take longer to add
    for row in range(GRID):
        for y in range(rows[row], rows[row + 1]):
            for column in range(GRID):
                for x in range(np.uint32(columns[column]), np.uint32(columns[column + 1])):
                    whole[column, codes[y, x]] += 1
        for column in range(GRID):
            for code in range(counts.shape[2]):
                counts[row, column, code] = np.float32(whole[column, code]) / np.float32(codes.size)
                whole[column, code] = 0


def dense_patches(
    image: Floats,
    bin_widths: tuple[int, ...],
    describe_bins: Callable[[Floats], Floats],
    every: int,
) -> LocalFeatures:
    """Return a descriptor of 4 × 4 bins at every bin of the picture, for each bin width.

    The picture is resized so that a bin is 4 pixels wide, and `describe_bins` turns that into an
    array of shape (rows, columns, d). Neighbouring patches share bins, so each is described once.
    One patch in `every` is kept, in a staggered pattern.
    """
    descriptors, positions = [], []
    for width in bin_widths:
        rows, columns = (max(4, round(side / width)) for side in image.shape[:2])
        resized = cv2.resize(image, (4 * columns, 4 * rows), interpolation=cv2.INTER_AREA)
        bins = describe_bins(np.asarray(resized, np.float32))
        windows = np.lib.stride_tricks.sliding_window_view(bins, (4, 4, bins.shape[2]))
        down, across = np.indices((rows - 3, columns - 3))
        kept = (across + down * (every // 2)) % every == 0
        descriptors.append(windows[kept].reshape(kept.sum(), -1))
        positions.append(grid_positions(rows - 3, columns - 3, margin=2)[kept.ravel()])
    return LocalFeatures(np.concatenate(descriptors), np.concatenate(positions))

"""Local features: what every source makes of a picture, and the grids that they are taken on."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mklkernels.arrays import Floats, Ints
from mklkernels.compiled import compiled
from mklvision.base.errors import MklvisionError
from mklvision.pictures.decoding import Pixels

GRID = 12
"""Cells along each side for histogram sources. Pyramids of 1, 2, 3, 4 and 6 divide it evenly."""

HISTOGRAM_PIXELS = 256 * 256


class LocalFeatures(NamedTuple):
    descriptors: Floats
    """float32, shape (n, d)."""
    positions: Floats
    """Each descriptor's (down, across), from 0 to 1."""
    summary: Floats = np.zeros(0, np.float32)
    """One descriptor of the whole picture, for sources that have one."""

    def cells(self, rows: int, columns: int) -> Ints:
        """Return the cell of each descriptor in a grid that is numbered row by row."""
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


def on_grid(cells: Floats) -> LocalFeatures:
    """Return the features for an array of shape (GRID, GRID, d)."""
    return LocalFeatures(cells.reshape(GRID * GRID, -1), grid_positions(GRID, GRID))


def grey(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def count_codes(codes: Ints, n_bins: int) -> Floats:
    """Return the share of all pixels that has each code in each cell, as (GRID, GRID, n_bins)."""
    counts = np.zeros((GRID, GRID, n_bins), np.float32)
    rows, columns = ((2 * np.arange(n) + 1) * GRID // (2 * n) for n in codes.shape)
    _count(codes, rows, columns, counts)
    counts /= np.float32(codes.size)
    return counts


@compiled
def _count(codes: Ints, rows: Ints, columns: Ints, counts: Floats) -> None:
    for y in range(len(rows)):
        row = counts[rows[y]]
        for x in range(len(columns)):
            row[columns[x], codes[y, x]] += 1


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

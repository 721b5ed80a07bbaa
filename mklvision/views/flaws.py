"""Spots, lines, edges and grain on a fine grid. They place a defect more exactly than a token can.

All are measured on the logarithm of the brightness, so the exposure hardly matters.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from mklkernels.arrays import Floats
from mklvision.pictures.decoding import Pixels
from mklvision.views.features import LocalFeatures, grid_positions

_CELLS, _CELL = 6144, 4  # the picture is resized to about this many cells, of this many pixels
_SCALES, _GRAIN_SCALES = 5, 3
_SURROUNDINGS = (5, 15, 45)  # in cells
_FAINT = 0.02  # responses above this are compressed


def local_flaws(pixels: Pixels) -> LocalFeatures:
    """Return, for each cell, the curvature and the grain at several scales, and what stands out."""
    aspect = min(max(pixels.shape[0] / pixels.shape[1], 1 / 4), 4)
    rows = round(math.sqrt(_CELLS * aspect))
    size = round(_CELLS / rows), rows
    colours = _resized(pixels.astype(np.float32), (_CELL * size[0], _CELL * rows))
    grey = cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY)
    black = np.float32(0.15 * grey.mean() + 1)  # the noise in the dark must not count
    image = np.log(grey + black)
    red, green, blue = np.moveaxis(np.log(_resized(colours, size) + black), 2, 0)
    levels = _standing_out(_resized(image, size))
    responses: list[Floats] = [sign * level / 4 for level in levels for sign in (1, -1)]
    tints = (_standing_out(tint, _SURROUNDINGS[-1:]) for tint in (red - green, blue - green))
    responses.append(np.hypot(*(next(tint) for tint in tints)))
    grain = []
    for scale in range(_SCALES):
        smooth = np.asarray(cv2.GaussianBlur(image, (5, 5), 1), np.float32)
        xx, yy, xy = (
            np.asarray(cv2.Sobel(smooth, -1, *orders, scale=0.25), np.float32)
            for orders in ((2, 0), (0, 2), (1, 1))
        )
        mean, spread = (xx + yy) / 2, np.asarray(cv2.magnitude((xx - yy) / 2, xy), np.float32)
        # The Hessian's eigenvalues show dark and bright lines and spots; its entries, direction.
        curvatures = [mean + spread, mean - spread, spread - mean, -mean - spread]
        responses += [_largest(each, size) for each in (*curvatures, abs(xx), abs(yy), abs(xy))]
        for along in (xx, yy) if scale < _GRAIN_SCALES else ():
            grain.append(np.log(cv2.GaussianBlur(_resized(abs(along), size), (0, 0), 2) + 1e-3))
        image = _resized(smooth, (max(smooth.shape[1] // 2, 1), max(smooth.shape[0] // 2, 1)))
    channels = np.vstack([np.log1p(np.maximum(responses, 0) / _FAINT), grain], dtype=np.float32)
    descriptors = np.ascontiguousarray(channels.reshape(len(channels), -1).T)
    grid = np.arange(len(descriptors)).reshape(rows, -1)
    return LocalFeatures(descriptors, grid_positions(*grid.shape), descriptors.mean(axis=0), grid)


def _standing_out(cells: Floats, widths: tuple[int, ...] = _SURROUNDINGS) -> Iterator[Floats]:
    """Yield the difference from the median of the surroundings, for each of their widths."""
    low, step = cells.min(), max(float(np.ptp(cells)), 1e-6) / 255
    levels = np.rint((cells - low) / step).astype(np.uint8)  # OpenCV's wide medians need bytes
    for width in widths:
        yield cells - (cv2.medianBlur(levels, width) * np.float32(step) + low)


def _largest(values: Floats, size: tuple[int, int]) -> Floats:
    """Return each cell's largest value."""
    if (side := values.shape[0] // size[1]) < 2:
        return _resized(values, size)
    widened = cv2.dilate(values, np.ones((side, side), np.uint8), anchor=(0, 0))
    return np.asarray(widened[::side, ::side])


def _resized(image: Floats, size: tuple[int, int]) -> Floats:
    shrinks = image.shape[0] * image.shape[1] > size[0] * size[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, size, interpolation=method), np.float32)

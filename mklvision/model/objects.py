"""From a map to the objects in it."""

from typing import NamedTuple

import cv2
import numpy as np

from mklkernels.arrays import Bools, Floats

_FINER = 4  # a map's cell becomes this many a side, so that an edge can lie inside it
_FRINGE = 0.1  # rows and columns with less than this share of the fullest one lie outside the box
_LEAST_RISE = 0.45  # a further object's peak is this far from the threshold to the highest
_NESTED = 0.7  # a part with this share of its box in a clearer object's box belongs to that


class Found(NamedTuple):
    """An object. Its points are shares of the picture's width and height."""

    height: float
    """Its peak, as a share of the map's."""
    edges: Floats
    """(left, top, right, bottom)"""
    peak: Floats
    outline: Floats


def find_objects(grid: Floats, threshold: float) -> list[Found]:
    """Return the connected parts above `threshold` times the peak, the clearest first.

    There is always one: a flat map gives the whole picture.
    """
    grid = grid.astype(np.float32) + np.float32(1e-9)
    fine = np.asarray(cv2.resize(grid, None, fx=_FINER, fy=_FINER), np.float32)
    fine /= fine.max()
    calm = cv2.GaussianBlur(fine, (0, 0), 0.7 * _FINER)
    _, parts, bounds, _ = cv2.connectedComponentsWithStats(
        (fine >= threshold).astype(np.uint8), connectivity=4
    )
    size, found = np.array(fine.shape[::-1]), []
    for part in np.unique(parts[fine >= threshold + _LEAST_RISE * (1 - threshold)]):
        x, y, width, height = bounds[part, :4]
        window = np.s_[y : y + height, x : x + width]
        inside = parts[window] == part
        across, down = (
            np.flatnonzero(n >= _FRINGE * n.max()) for n in (inside.sum(0), inside.sum(1))
        )
        first, last = np.array([across[0], down[0]]), np.array([across[-1], down[-1]])
        top = np.unravel_index((calm[window] * inside).argmax(), inside.shape)[::-1]
        origin = bounds[part, :2]
        corners = origin + np.array([first, last + 1])
        peak = origin + np.clip(top, first, last) + 0.5
        outline = np.clip(origin + _outline(inside), *corners)
        strength = float(calm[window][inside].max())
        found.append(Found(strength, (corners / size).ravel(), peak / size, outline / size))
    found.sort(key=lambda each: -each.height)
    return [
        each._replace(height=each.height / found[0].height)
        for rank, each in enumerate(found)
        if not any(_is_nested(each.edges, clearer.edges) for clearer in found[:rank])
    ]


def _is_nested(inner: Floats, outer: Floats) -> bool:
    shared = np.minimum(inner[2:], outer[2:]) - np.maximum(inner[:2], outer[:2])
    return bool(shared.clip(min=0).prod() >= _NESTED * (inner[2:] - inner[:2]).prod())


def _outline(inside: Bools) -> Floats:
    """Return a polygon along the outer corners of the cells."""
    corners = cv2.dilate(np.pad(inside, (0, 1)).astype(np.uint8), np.ones((2, 2), np.uint8))
    contour = max(cv2.findContours(corners, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
    simpler = cv2.approxPolyDP(contour, 0.75, closed=True)
    return np.asarray((simpler if len(simpler) > 3 else contour)[:, 0], np.float64)

"""From a map to the objects in it."""

from typing import NamedTuple

import cv2
import numpy as np

from mklkernels.arrays import Bools, Floats, Ints

THRESHOLDS = np.arange(0.25, 0.86, 0.05)
"""The shares of a map's peak that people's boxes choose among."""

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


class Hills:
    """A map, made finer, that can be cut at any share of its peak."""

    def __init__(self, grid: Floats) -> None:
        grid = grid.astype(np.float32) + np.float32(1e-9)
        self._fine = np.asarray(cv2.resize(grid, None, fx=_FINER, fy=_FINER), np.float32)
        self._fine /= self._fine.max()
        self._calm = cv2.GaussianBlur(self._fine, (0, 0), 0.7 * _FINER)
        self._size = np.array(self._fine.shape[::-1])

    def objects(self, threshold: float) -> list[Found]:
        """Return the connected parts above `threshold`, the clearest first.

        There is always one: a flat map gives the whole picture.
        """
        parts, high = self._parts(threshold), threshold + _LEAST_RISE * (1 - threshold)
        found = [self._object(parts == part) for part in np.unique(parts[self._fine >= high])]
        found.sort(key=lambda each: -each.height)
        return [
            each._replace(height=each.height / found[0].height)
            for rank, each in enumerate(found)
            if not any(_is_nested(each.edges, clearer.edges) for clearer in found[:rank])
        ]

    def best_boxes(self) -> Floats:
        """Return the edges of the clearest part at each of `THRESHOLDS`."""
        cuts = map(self._parts, THRESHOLDS)
        masks = (parts == parts.flat[(self._calm * (parts > 0)).argmax()] for parts in cuts)
        return np.array([(_corners(mask) / self._size).ravel() for mask in masks])

    def _parts(self, threshold: float) -> Ints:
        above = (self._fine >= threshold).astype(np.uint8)
        return np.asarray(cv2.connectedComponents(above, connectivity=4)[1], np.int64)

    def _object(self, inside: Bools) -> Found:
        heights, corners, size = self._calm * inside, _corners(inside), self._size
        top = np.unravel_index(heights.argmax(), inside.shape)[::-1]
        peak, outline = np.clip(top, corners[0], corners[1] - 1) + 0.5, _outline(inside)
        return Found(
            float(heights.max()),
            (corners / size).ravel(),
            peak / size,
            np.clip(outline, *corners) / size,
        )


def _corners(inside: Bools) -> Ints:
    """Return the (x, y) of the top left and the bottom right."""
    across, down = (np.flatnonzero(n >= _FRINGE * n.max()) for n in (inside.sum(0), inside.sum(1)))
    return np.array([[across[0], down[0]], [across[-1] + 1, down[-1] + 1]])


def _is_nested(inner: Floats, outer: Floats) -> bool:
    shared = np.minimum(inner[2:], outer[2:]) - np.maximum(inner[:2], outer[:2])
    return bool(shared.clip(min=0).prod() >= _NESTED * (inner[2:] - inner[:2]).prod())


def _outline(inside: Bools) -> Floats:
    """Return a polygon along the outer corners of the cells."""
    corners = cv2.dilate(np.pad(inside, (0, 1)).astype(np.uint8), np.ones((2, 2), np.uint8))
    contour = max(cv2.findContours(corners, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
    simpler = cv2.approxPolyDP(contour, 0.75, closed=True)
    return np.asarray((simpler if len(simpler) > 3 else contour)[:, 0], np.float64)

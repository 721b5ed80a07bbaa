"""The shapes of objects, in the pixels that a label file counts in. They are drawn when needed."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

from mklkernels.arrays import Bools, Ints

Edges = tuple[float, float, float, float]
"""(left, top, right, bottom)."""

_SIDE = 256  # of the grid that a shape is drawn on
_ELLIPSE_CORNERS = 32


class Polygons(NamedTuple):
    parts: Sequence[NDArray[np.float32]]
    """Each has a row (x, y) for each corner."""

    @classmethod
    def of(cls, parts: Iterable[ArrayLike]) -> Self:
        """Take pairs (x, y), or flat lists of x and y in turn."""
        return cls([np.array(part, np.float32).reshape(-1, 2) for part in parts])

    @classmethod
    def ellipse(cls, x: float, y: float, across: float, down: float) -> Self:
        """Take the centre and the two radii."""
        angles = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
        return cls.of([np.column_stack([x + across * np.cos(angles), y + down * np.sin(angles)])])

    def rotated(self, degrees: float, x: float, y: float) -> Self:
        """Return them turned clockwise about (x, y)."""
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        return self.of((part - (x, y)) @ [[cos, sin], [-sin, cos]] + (x, y) for part in self.parts)

    def edges(self) -> Edges:
        corners = np.concatenate(self.parts)
        (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        return left, top, right, bottom

    def draw(self, window: Edges) -> Bools:
        image, start = Image.new("1", (_SIDE, _SIDE)), np.array(window[:2])
        for part in self.parts:
            corners = np.nan_to_num((part - start) / (window[2:] - start) * _SIDE).clip(-1e6, 1e6)
            if len(corners) > 2:
                ImageDraw.Draw(image).polygon(corners.ravel().tolist(), fill=1)
        return np.asarray(image)


class Runs(NamedTuple):
    """A mask in run-length encoding: background and object in turn, line by line."""

    ends: Ints
    """The running sum of the runs' lengths."""
    width: int
    height: int
    left: int = 0
    top: int = 0
    by_columns: bool = False

    @classmethod
    def of(
        cls, lengths: ArrayLike, size: Sequence[int], corner: Sequence[int], by_columns: bool
    ) -> Self:
        """Take the runs of a mask of `size` (width, height), whose top left is at `corner`."""
        lengths, (width, height), (left, top) = np.array(lengths, np.int64), size, corner
        if lengths.ndim != 1 or min(lengths.min(), *size) < 0 or lengths.sum() > width * height:
            raise ValueError("The runs do not fit the mask.")
        return cls(np.cumsum(lengths), width, height, left, top, by_columns)

    @classmethod
    def of_mask(cls, mask: Bools, left: int, top: int) -> Self:
        changes = np.flatnonzero(np.diff(mask.ravel(), prepend=False, append=False))
        return cls(changes, mask.shape[1], mask.shape[0], left, top)

    def edges(self) -> Edges:
        starts, stops = self.ends[:-1:2], self.ends[1::2]
        if not (filled := stops > starts).any():
            return 0, 0, 0, 0
        length = self.height if self.by_columns else self.width
        lines, along = np.divmod([starts[filled], stops[filled] - 1], length)
        wraps = (lines[0] != lines[1]).any()
        spans = (
            (0, length) if wraps else (along.min(), along.max() + 1),
            (lines.min(), lines.max() + 1),
        )
        (left, right), (top, bottom) = np.array(spans[::-1] if self.by_columns else spans).tolist()
        return self.left + left, self.top + top, self.left + right, self.top + bottom

    def draw(self, window: Edges) -> Bools:
        left, top, right, bottom = window
        centres = (np.arange(_SIDE) + 0.5) / _SIDE
        x = np.floor(left - self.left + centres * (right - left))
        y = np.floor(top - self.top + centres * (bottom - top))[:, None]
        places = x * self.height + y if self.by_columns else y * self.width + x
        runs = np.searchsorted(self.ends, places, "right")
        inside = (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height)
        return np.asarray(inside & (runs % 2 == 1) & (runs < len(self.ends)))


class Shape(NamedTuple):
    """What of a box is the object."""

    outline: Polygons | Runs
    window: Edges
    """The box, in the outline's pixels."""
    orientation: int = 1
    """The EXIF orientation that turns those upright."""

    def mask(self) -> Bools:
        """Return a grid over the upright box. A shape too thin to show on it fills it."""
        mask = self.outline.draw(self.window)
        swap, across, down = TURNS[self.orientation]
        mask = (mask.T if swap else mask)[:: -1 if down else 1, :: -1 if across else 1]
        return mask if mask.any() else ~mask


TURNS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
"""By EXIF orientation: whether to swap x and y, then to mirror x, and to mirror y."""

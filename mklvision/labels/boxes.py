"""Where a label says that a tag is: a box, and perhaps the object's shape in it."""

from dataclasses import dataclass

import numpy as np

from mklkernels.arrays import Floats


@dataclass(frozen=True)
class Box:
    """Its edges are shares of the upright picture's width and height, from 0 to 1."""

    tag: str
    left: float
    top: float
    right: float
    bottom: float

    @property
    def edges(self) -> tuple[float, float, float, float]:
        return self.left, self.top, self.right, self.bottom

    def cover(self, rows: int, columns: int) -> Floats:
        """Return the share of each cell of a grid over the picture that the object covers."""
        down, across = (
            np.diff(np.clip(np.arange(n + 1), n * start, n * stop))
            for n, start, stop in ((rows, self.top, self.bottom), (columns, self.left, self.right))
        )
        return np.outer(down, across)


def overlaps(first: Floats, second: Floats) -> Floats:
    """Return the intersection over union of all pairs. A row is (left, top, right, bottom)."""
    a, b = np.reshape(first, (-1, 1, 4)), np.reshape(second, (1, -1, 4))
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = sides.clip(min=0).prod(axis=2)
    areas = [(each[..., 2:] - each[..., :2]).prod(axis=2) for each in (a, b)]
    return np.asarray(shared / np.maximum(areas[0] + areas[1] - shared, 1e-12))

"""Where a label says that a tag is: a box, and perhaps the object's shape in it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mklkernels.arrays import Floats
from mklvision.labels.shapes import Edges, Shape


@dataclass(frozen=True, slots=True)
class Box:
    """Its edges are shares of the upright picture's width and height, from 0 to 1."""

    tag: str
    left: float
    top: float
    right: float
    bottom: float
    shape: Shape | None = field(default=None, compare=False, repr=False)
    """From a polygon or a mask. With none, the object fills the box."""
    difficult: bool = False
    """VOC's difficult object or COCO's crowd: to find it or to miss it counts for nothing."""

    @property
    def edges(self) -> Edges:
        return self.left, self.top, self.right, self.bottom

    def cover(self, rows: int, columns: int) -> Floats:
        """Return the share of each cell of a grid over the picture that the object covers."""
        mask = np.ones((1, 1)) if self.shape is None else self.shape.mask()
        down = _shared_lengths(rows, self.top, self.bottom, mask.shape[0])
        across = _shared_lengths(columns, self.left, self.right, mask.shape[1])
        return np.asarray(down @ mask @ across.T)

    def contains(self, x: float, y: float) -> bool:
        """Tell whether a point, in shares of the picture, lies on the object."""
        if not (self.left <= x <= self.right and self.top <= y <= self.bottom):
            return False
        if self.shape is None:
            return True
        mask = self.shape.mask()
        row = int((y - self.top) / (self.bottom - self.top) * (mask.shape[0] - 1e-9))
        column = int((x - self.left) / (self.right - self.left) * (mask.shape[1] - 1e-9))
        return bool(mask[row, column])


def _shared_lengths(cells: int, start: float, stop: float, steps: int) -> Floats:
    """Return the share of each cell of [0, 1] that lies in each step from `start` to `stop`."""
    bounds = cells * np.linspace(start, stop, steps + 1)
    return np.diff(np.clip(np.arange(cells + 1)[:, None], bounds[:-1], bounds[1:]), axis=0)


def in_shares(box: Sequence[float], size: Sequence[int]) -> Edges:
    """Return the edges of (x, y, width, height) in a picture of this (width, height)."""
    (x, y, width, height), (across, down) = box, size
    return x / across, y / down, (x + width) / across, (y + height) / down


def latest_boxes(sources: Iterable[Sequence[Box]]) -> list[Box]:
    """Return each tag's boxes from the last source that has any, so that no object counts twice."""
    kept: list[Box] = []
    for boxes in sources:
        tags = {box.tag for box in boxes}
        kept = [*(box for box in kept if box.tag not in tags), *boxes]
    return kept


def renamed_boxes(boxes: Iterable[Box], names: Mapping[str, str]) -> list[Box]:
    """Return the boxes with the new `names` of any of their tags."""
    return [b if (tag := names.get(b.tag, b.tag)) == b.tag else replace(b, tag=tag) for b in boxes]


def overlaps(first: Floats, second: Floats) -> Floats:
    """Return the intersection over union of all pairs. A row is (left, top, right, bottom)."""
    a, b = np.reshape(first, (-1, 1, 4)), np.reshape(second, (1, -1, 4))
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = sides.clip(min=0).prod(axis=2)
    areas = [(each[..., 2:] - each[..., :2]).prod(axis=2) for each in (a, b)]
    return np.asarray(shared / np.maximum(areas[0] + areas[1] - shared, 1e-12))

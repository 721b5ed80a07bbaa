"""Objects as a label file places them, before they are held against their picture."""

import math
from typing import Any, NamedTuple

from mklvision.labels.shapes import Edges, Polygons, Runs

MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What reading an object's coordinates raises if they are not as its format has them."""

Geometry = tuple[Edges, Polygons | Runs | None]
"""A box in pixels, and any shape in it."""

UNREADABLE: Geometry = ((math.nan,) * 4, None)


class Frame(NamedTuple):
    """The picture's size, as the label file states it."""

    width: float
    height: float
    is_upright: bool = False
    """Whether the format promises that. If not, the size tells."""


class Region(NamedTuple):
    tag: str
    place: str
    """Where in the source, such as "boxes.xml, line 12"."""
    frame: Frame | None
    """None for pixels of the upright picture, whatever its size."""
    edges: Edges
    outline: Polygons | Runs | None
    difficult: bool = False


def stated_frame(width: Any, height: Any, is_upright: bool = False) -> Frame | None:
    """Return None unless both are sizes. Some tools write 0."""
    try:
        across, down = float(width), float(height)
    except MALFORMED:
        return None
    is_size = 0 < across < math.inf and 0 < down < math.inf
    return Frame(across, down, is_upright) if is_size else None


def around(outline: Polygons | Runs) -> Geometry:
    return outline.edges(), outline


def rectangle(edges: Edges, degrees: float, x: float, y: float) -> Geometry:
    """Return a rectangle that is turned clockwise about (x, y)."""
    left, top, right, bottom = edges
    if not degrees % 360 or right <= left or bottom <= top:
        return edges, None
    corners = Polygons.of([[left, top, right, top, right, bottom, left, bottom]])
    return around(corners.rotated(degrees, x, y))

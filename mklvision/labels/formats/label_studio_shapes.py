"""Where the regions of a Label Studio annotation are. They count in percent of what was shown."""

import io
from typing import Any

import numpy as np

from mklvision.labels.regions import (
    MALFORMED,
    UNREADABLE,
    Frame,
    Geometry,
    around,
    rectangle,
    stated_frame,
)
from mklvision.labels.shapes import Polygons, Runs

_NOMINAL = Frame(100, 100, is_upright=True)
_OF_AREAS = frozenset(["height", "radiusY", "points", "rle"])


def result_frame(result: dict[str, Any]) -> Frame:
    """A browser shows a picture upright."""
    size = result.get("original_width"), result.get("original_height")
    return stated_frame(*size, is_upright=True) or _NOMINAL


def shows_an_area(value: Any) -> bool:
    """Tell whether a result's value is a rectangle, an ellipse, a polygon or a brush's mask."""
    return isinstance(value, dict) and not _OF_AREAS.isdisjoint(value)


def result_geometry(value: dict[str, Any], frame: Frame) -> Geometry:
    across, down = frame.width / 100, frame.height / 100
    try:
        if "points" in value:
            return around(Polygons.of([np.array(value["points"], float) * (across, down)]))
        if "rle" in value:
            return around(_brush_mask(value["rle"], int(frame.width), int(frame.height)))
        x, y = float(value["x"]) * across, float(value["y"]) * down
        degrees = float(value.get("rotation") or 0)  # about (x, y): a corner, or the centre
        if "radiusY" in value:
            radii = float(value["radiusX"]) * across, float(value["radiusY"]) * down
            return around(Polygons.ellipse(x, y, *radii).rotated(degrees, x, y))
        edges = x, y, x + float(value["width"]) * across, y + float(value["height"]) * down
        return rectangle(edges, degrees, x, y)
    except MALFORMED:
        return UNREADABLE


def _brush_mask(packed: list[int], width: int, height: int) -> Runs:
    """Return the pixels that are more opaque than not, from the bytes of a packed RGBA picture.

    Its header has the number of values (32 bits), a value's size (5), and four sizes (4 each) for
    a run's length. A run has a bit for "all values alike", the choice of size (2), its length, and
    its value or values. Sizes and lengths are stored less 1.
    """
    bits = io.StringIO("".join(f"{byte:08b}" for byte in packed))

    def take(size: int) -> int:
        return int(bits.read(size), 2)

    total, value_size, length_sizes = take(32), take(5) + 1, [take(4) + 1 for _ in range(4)]
    if total != 4 * width * height:
        raise ValueError("The mask has another size than its picture.")
    position, changes = 0, list[int]()
    while position < total:
        are_alike, length = take(1), take(length_sizes[take(2)]) + 1
        for step in [length] if are_alike else [1] * length:
            is_opaque, pixel = take(value_size) > 127, position // 4
            position += step
            if position // 4 > pixel and is_opaque != len(changes) % 2:  # it holds an alpha
                changes.append(pixel)
    return Runs(np.array([*changes, width * height]), width, height)

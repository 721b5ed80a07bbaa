"""Where the regions of a Label Studio annotation are. They count in percent of what was shown."""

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
from mklvision.labels.shapes import Polygons

_NOMINAL = Frame(100, 100)


def result_frame(result: dict[str, Any]) -> Frame:
    """A browser shows a picture upright."""
    stated = stated_frame(result.get("original_width"), result.get("original_height"))
    return (stated or _NOMINAL)._replace(is_upright=True)


def result_geometry(value: Any, frame: Frame) -> Geometry | None:
    """Return None unless a result's value is a rectangle, an ellipse or a polygon."""
    if not isinstance(value, dict):
        return None
    across, down = frame.width / 100, frame.height / 100
    try:
        if "points" in value:
            return around(Polygons.of([np.array(value["points"], float) * (across, down)]))
        if "height" not in value and "radiusY" not in value:
            return None
        x, y = float(value["x"]) * across, float(value["y"]) * down
        degrees = float(value.get("rotation") or 0)  # about (x, y): a corner, or the centre
        if "radiusY" in value:
            radii = float(value["radiusX"]) * across, float(value["radiusY"]) * down
            return around(Polygons.ellipse(x, y, *radii).rotated(degrees, x, y))
        edges = x, y, x + float(value["width"]) * across, y + float(value["height"]) * down
        return rectangle(edges, degrees, x, y)
    except MALFORMED:
        return UNREADABLE

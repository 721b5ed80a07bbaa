"""The marks that tell the model's labels in FiftyOne from those of people."""

from collections.abc import Container
from typing import Any

from mklvision.labels import NO, YES, Frame, Marks, Region

MARK = "mklvision"
"""The label tag of our predictions, and the `given_by` of the values that hold them."""

_SCALE = Frame(1000, 1000)  # FiftyOne counts in shares, and `Marks` in pixels


def is_ours(value: Any) -> bool:
    """Tell whether we wrote a field's value, whatever people did to its labels since."""
    return getattr(value, "given_by", None) == MARK


def answer_in(label: Any, tags: Container[str] | None = None) -> int | None:
    """Return a person's YES or NO, or None for a prediction that they have left as it was.

    Args:
        label: A classification, a detection or a heat map.
        tags: The labels in its field. One that is gone from them was renamed, not corrected.
    """
    if MARK not in label.tags:
        return YES
    if not getattr(label, "written", None) or not (edges := edges_of(label, _SCALE)):
        return None
    marks = Marks(*(getattr(label, name, None) or "" for name in Marks._fields))
    region = Region(label.label or "", f"detection {label.id}", _SCALE, edges, None)
    return said if (said := marks.label(region, False, tags)) in (YES, NO) else None


def edges_of(label: Any, frame: Frame) -> tuple[float, float, float, float] | None:
    """Return a label's left, top, right and bottom in the frame's pixels, if it has a box."""
    box: list[float] = getattr(label, "bounding_box", None) or []
    if len(box) != 4:
        return None
    (x, y, width, height), (across, down, _) = box, frame
    return x * across, y * down, (x + width) * across, (y + height) * down

"""The marks that tell the model's labels in FiftyOne from those of people."""

from collections.abc import Container
from typing import Any

from mklvision.labels import Frame, is_corrected

MARK = "mklvision"
"""The label tag of our predictions, and the `given_by` of the values that hold them."""

_SCALE = Frame(1000, 1000)  # FiftyOne counts in shares, and `is_corrected` in pixels


def is_ours(value: Any) -> bool:
    """Tell whether we wrote a field's value, whatever people did to its labels since."""
    return getattr(value, "given_by", None) == MARK


def is_prediction(label: Any, tags: Container[str] | None = None) -> bool:
    """Tell whether a label has our mark, and is no box that a person has moved or relabelled.

    Args:
        label: A classification, a detection or a heat map.
        tags: The labels in its field. One that is gone from them was renamed, not corrected.
    """
    if MARK not in label.tags:
        return False
    if not (written := getattr(label, "written", None)) or not (edges := edges_of(label, _SCALE)):
        return True
    return not is_corrected(written, label.label or "", edges, _SCALE, tags)


def edges_of(label: Any, frame: Frame) -> tuple[float, float, float, float] | None:
    """Return a label's left, top, right and bottom in the frame's pixels, if it has a box."""
    if len(box := getattr(label, "bounding_box", None) or ()) != 4:
        return None
    (x, y, width, height), (across, down, _) = box, frame
    return x * across, y * down, (x + width) * across, (y + height) * down

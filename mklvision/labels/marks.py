"""The marks on our own boxes, which tell the model's from those that a person has corrected."""

from collections.abc import Container

from mklvision.labels.hierarchy import tidy
from mklvision.labels.regions import Frame
from mklvision.labels.shapes import Edges

MAKER = "mklvision"
"""As our files of boxes name it."""

_ROUNDING = 2  # pixels, by which a program may shift an edge when it saves the file


def box_mark(tag: str, edges: Edges) -> str:
    """Return a box's `written` field. `edges` are shares, so it survives a change of scale."""
    return " ".join([*(f"{edge:.5f}" for edge in edges), tag])


def is_corrected(
    mark: object, tag: str, edges: Edges, frame: Frame | None, tags: Container[str] | None = None
) -> bool:
    """Tell whether a box has another place or tag than it was written with.

    Args:
        mark: What `box_mark` gave. Anything else shows no correction.
        tag: The box's tag now.
        edges: Its edges now, in pixels.
        frame: The picture's size, as the file states it.
        tags: The tags that the file lists. One that is gone from them was renamed, not corrected.
    """
    try:
        *numbers, old_tag = str(mark).split(" ", 4)
        left, top, right, bottom = map(float, numbers)
    except ValueError:
        return False
    if tidy(old_tag).casefold() != tidy(tag).casefold() and (tags is None or old_tag in tags):
        return True
    if frame is None:
        return False
    old = left * frame.width, top * frame.height, right * frame.width, bottom * frame.height
    return any(abs(then - now) > _ROUNDING for then, now in zip(old, edges, strict=True))


def describe_unchanged(source: object, boxes: int) -> str:
    return (
        f"{source}: the model's own boxes ({boxes}) are no labels. To teach one, correct it or "
        "change its `by` to person."
    )

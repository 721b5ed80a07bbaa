"""Where a COCO annotation's object is: its `bbox`, and its `segmentation` as polygons or runs."""

from typing import Any

import numpy as np

from mklkernels.arrays import Ints
from mklvision.labels.regions import MALFORMED, UNREADABLE, Frame, Geometry, around, rectangle
from mklvision.labels.shapes import Polygons, Runs


def coco_geometry(
    annotation: dict[str, Any], frame: Frame | None, box_only: bool = False
) -> Geometry | None:
    """Return None for an annotation that only names a tag."""
    box, segmentation = annotation.get("bbox"), annotation.get("segmentation")
    try:
        outline = _outline(segmentation, frame) if segmentation and not box_only else None
        if not box:
            return outline and around(outline)
        left, top, width, height = map(float, box)
        edges, attributes = (left, top, left + width, top + height), annotation.get("attributes")
        if outline is None and isinstance(attributes, dict):  # where CVAT keeps a box's angle
            degrees = float(attributes.get("rotation") or 0)
            return rectangle(edges, degrees, left + width / 2, top + height / 2)
    except MALFORMED:
        return UNREADABLE
    return edges, outline


def is_crowd(annotation: dict[str, Any]) -> bool:
    """CVAT, whose annotations have the attribute `occluded`, sets `iscrowd` for every mask."""
    if annotation.get("iscrowd") not in (1, "1"):
        return False
    attributes = annotation.get("attributes")
    return not (isinstance(attributes, dict) and "occluded" in attributes)


def _outline(segmentation: Any, frame: Frame | None) -> Polygons | Runs | None:
    if isinstance(segmentation, dict):
        counts, (height, width) = segmentation["counts"], map(int, segmentation["size"])
        if frame and (width, height) != frame[:2]:
            raise ValueError("The mask has another size than its picture.")
        lengths = _decompressed(counts) if isinstance(counts, str) else counts
        return Runs.of(lengths, (width, height), (0, 0), by_columns=True)
    parts = segmentation if isinstance(segmentation[0], list) else [segmentation]
    polygons = Polygons.of(part for part in parts if len(part) > 2)
    return polygons if polygons.parts else None


def _decompressed(text: str) -> Ints:
    """Return the runs' lengths from the COCO API's text.

    A character, less 48, holds five bits of a signed number, lowest first, and a sixth that is set
    if more follow. From the fourth on, a number is the difference to the last run of its kind.
    """
    codes = np.frombuffer(text.encode("ascii"), np.uint8).astype(np.int64) - 48
    lasts = np.flatnonzero(codes & 32 == 0)
    sizes = np.diff(lasts, prepend=-1)
    firsts = lasts + 1 - sizes
    shifts = 5 * (np.arange(len(codes)) - np.repeat(firsts, sizes))
    numbers = np.add.reduceat((codes & 31) << shifts, firsts) - (
        (codes[lasts] & 16) << 5 * sizes - 4
    )
    for first in (1, 2):
        numbers[first::2] = np.cumsum(numbers[first::2])
    return np.asarray(numbers)

"""From the regions in a label file to boxes on the upright picture.

Today's labelling tools show a picture upright, and count pixels on that. Older ones ignored its
EXIF orientation, which shows where they state a size that fits only the picture as it is stored.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

from mklkernels.parallel import thread_map
from mklvision.base.errors import UnreadablePicture
from mklvision.labels.boxes import Box
from mklvision.labels.hierarchy import ancestors, tidy
from mklvision.labels.parsed import Entry, ParsedLabels
from mklvision.labels.regions import Frame, Region
from mklvision.labels.shapes import TURNS, Edges, Shape
from mklvision.pictures.decoding import Layout, read_layout

_SLACK = 2  # pixels over the edge, which rounding and counting from 1 account for


def place_regions(parsed: ParsedLabels) -> None:
    """Turn the entries' regions into boxes. Those of a picture of unknown size stay regions."""
    entries = [entry for entry in parsed.entries if entry.regions]
    for entry, layout in zip(entries, thread_map(_layout, entries), strict=True):
        boxes, entry.regions = place(entry.regions, layout, parsed.notices)
        entry.boxes += boxes


def _layout(entry: Entry) -> Layout | None:
    """Return the picture's, if its regions need it."""
    if entry.path and not all(region.frame and region.frame.is_upright for region in entry.regions):
        with suppress(UnreadablePicture):  # which is reported when its pixels are needed
            return read_layout(entry.path)
    return None


def place(
    regions: Sequence[Region], layout: Layout | None, notices: list[str]
) -> tuple[list[Box], list[Region]]:
    """Return one picture's boxes, also for their tags' parents, and the regions with no frame."""
    upright = Frame(*layout.size, True) if layout else None
    orientations = {frame: _orientation(frame, layout) for frame in {r.frame for r in regions}}
    boxes, unplaced = [], []
    for region in regions:
        frame, orientation = region.frame or upright, orientations[region.frame]
        window, fault = _clipped(region.edges, frame)
        if window and orientation is None:
            window, fault = None, "was drawn on a picture with width and height swapped"
        if fault:
            outcome = "it was cut to fit" if window else "only its tag is kept"
            notices.append(f"{region.place}: the box of {region.tag} {fault}, so {outcome}.")
        if window and frame and orientation:
            edges, tag = _shares(window, frame, orientation), tidy(region.tag)
            shape = region.outline and Shape(region.outline, window, orientation)
            for name in (tag, *ancestors(tag)):
                boxes.append(Box(name, *edges, shape, region.difficult))
        elif window:
            unplaced.append(region)
    return boxes, unplaced


def _orientation(frame: Frame | None, layout: Layout | None) -> int | None:
    """Return what turns the frame upright; None if the picture was turned since."""
    if frame is None or layout is None or frame.is_upright:
        return 1
    width, height = layout.size
    if (frame.width - frame.height) * (width - height) >= 0:
        return 1
    if TURNS[layout.orientation][0]:
        return layout.orientation
    return None if (frame.height, frame.width) == layout.size else 1


def _clipped(edges: Edges, frame: Frame | None) -> tuple[Edges | None, str]:
    """Return the part of a box to keep, and what is wrong with it."""
    left, top, right, bottom = edges
    if not math.isfinite(left + top + right + bottom):
        return None, "has coordinates that cannot be read"
    if right <= left or bottom <= top:
        return None, "has no area"
    if 0 < right < 1.01 and 0 < bottom < 1.01 and any(edge % 1 for edge in edges):
        return None, "seems to count in shares of the picture, and not in pixels"
    if frame is None or (left >= 0 and top >= 0 and right <= frame[0] and bottom <= frame[1]):
        return edges, ""
    kept = max(left, 0), max(top, 0), min(right, frame.width), min(bottom, frame.height)
    area = max(kept[2] - kept[0], 0) * max(kept[3] - kept[1], 0)
    if area and max(-left, -top, right - frame.width, bottom - frame.height) <= _SLACK:
        return kept, ""
    outside = f"outside the picture of {frame.width:g} × {frame.height:g} pixels"
    if 2 * area > (right - left) * (bottom - top):
        return kept, f"reaches {outside}"
    return None, f"lies {'mostly ' * bool(area)}{outside}"


def _shares(window: Edges, frame: Frame, orientation: int) -> Edges:
    (left, top, right, bottom), (width, height, _) = window, frame
    left, top, right, bottom = left / width, top / height, right / width, bottom / height
    swap, across, down = TURNS[orientation]
    if swap:
        left, top, right, bottom = top, left, bottom, right
    if across:
        left, right = 1 - right, 1 - left
    if down:
        top, bottom = 1 - bottom, 1 - top
    return left, top, right, bottom

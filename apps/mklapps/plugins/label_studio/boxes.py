"""Boxes as results of RectangleLabels, and back. Those count in percent of the upright picture."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from mklapps.plugins.label_studio.form import RECTANGLES, Form
from mklapps.plugins.label_studio.labels import Task
from mklvision import Box, Detection
from mklvision.base import key_of
from mklvision.labels import Region, in_shares, place, regions_by, voters_on

logger = logging.getLogger("mklvision")

_UNTOUCHED = "prediction"
"""A region's origin, until a person changes it."""


def rectangles(
    form: Form, found: Sequence[tuple[str, Detection]], size: tuple[int, int]
) -> Iterator[dict[str, Any]]:
    """Yield a result for each of the form's tags and its object, as far as the form allows."""
    uses = Counter[str]()
    for tag, each in found:
        control = form.drawn[tag]
        uses[tag] += 1
        if (most := control.most_boxes.get(tag, control.most)) and uses[tag] > most:
            continue
        left, top, right, bottom = (100 * min(edge, 1) for edge in in_shares(each.box, size))
        yield {
            "id": key_of(tag, uses[tag])[:10],
            "from_name": control.name,
            "to_name": form.image,
            "type": RECTANGLES,
            "original_width": size[0],
            "original_height": size[1],
            "image_rotation": 0,
            "value": {
                "x": left, "y": top, "width": right - left, "height": bottom - top, "rotation": 0,
                RECTANGLES: list(control.choices[tag]),
            },
            "score": each.score,
            "origin": _UNTOUCHED,
        }  # fmt: skip


def read_boxes(form: Form, tasks: Sequence[Task]) -> list[list[Box]]:
    """Return the boxes that people drew or corrected in each task."""
    notices: list[str] = []
    boxes = [place(_regions(form, task), None, notices)[0] for task in tasks]
    if notices:
        logger.warning(f"{len(notices)} boxes are faulty, such as in {notices[0]}")
    return boxes


def _regions(form: Form, task: Task) -> list[Region]:
    """Return each tag's regions from the latest annotation in which a person placed any.

    A predicted box that was only submitted is still the model's. Beside a person's box of its tag
    it stays as a difficult one, which keeps its object from counting as background.
    """
    regions: dict[str, list[Region]] = {}
    for voter in sorted(voters_on(task), key=lambda annotation: annotation["updated_at"]):
        own: dict[str, list[Region]] = {}
        for result in voter["result"]:
            for region in regions_by([{"result": _with_tags(form, result)}], f"task {task['id']}"):
                untouched = result.get("origin") == _UNTOUCHED
                own.setdefault(region.tag, []).append(region._replace(difficult=untouched))
        regions |= {tag: found for tag, found in own.items() if not all(r.difficult for r in found)}
    return [region for found in regions.values() for region in found]


def _with_tags(form: Form, result: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the result with the form's tags for its labels, or nothing if it is no box of ours."""
    if result.get("type") != RECTANGLES or not (tags := list(form.tags_in(result))):
        return []
    return [result | {"value": result["value"] | {RECTANGLES: tags}}]

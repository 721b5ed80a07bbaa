"""Boxes as results of RectangleLabels, and back. Those count in percent of the upright picture."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from mklapps.plugins.label_studio.form import RECTANGLES, Form
from mklapps.plugins.label_studio.labels import Task
from mklvision import Box, Detection
from mklvision.base import key_of
from mklvision.labels import in_shares, place, regions_by, voters_on

logger = logging.getLogger("mklvision")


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
            "origin": "prediction",  # until a person changes it
        }  # fmt: skip


def read_boxes(form: Form, tasks: Sequence[Task]) -> list[list[Box]]:
    """Return the boxes that people drew or corrected in each task. A tag's latest ones hold."""
    boxes, notices = [], list[str]()
    for task in tasks:
        voters = sorted(voters_on(task), key=lambda annotation: annotation["updated_at"])
        regions = regions_by(voters, f"task {task['id']}", form.tags_in)
        boxes.append(place(regions, None, notices)[0])
    if notices:
        logger.warning(f"{len(notices)} boxes are faulty, such as in {notices[0]}")
    return boxes

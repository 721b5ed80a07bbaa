"""A model's results as FiftyOne's labels."""

from collections.abc import Collection
from typing import Any

import fiftyone as fo
import numpy as np
from PIL import Image

from mklapps.plugins.detections import suggested_detections
from mklapps.plugins.fiftyone.marks import MARK
from mklvision import Annotation, Located
from mklvision.labels import Marks, in_shares

PLACES = {"boxes": fo.Detections, "heatmap": fo.Heatmap}
"""What `places` gives, by the ending of its field's name."""

_FINER, _LONGEST = 6, 256  # the App stretches a heat map over its picture, and does not smooth it


def classifications(annotation: Annotation, least: float | None = None) -> Any:
    if annotation.error is not None:
        return None
    labels = [
        fo.Classification(
            label=tag,
            confidence=annotation.probabilities[tag],
            decision=annotation.decisions[tag],
            by=annotation.giver(tag),
            tags=[MARK],
        )
        for tag in annotation.suggested(least)
    ]
    return fo.Classifications(classifications=labels, given_by=MARK)


def places(located: Located, tags: Collection[str], least: float | None = None) -> dict[str, Any]:
    """Return the boxes and the heat map of `tags`, or nothing for an unreadable picture."""
    if located.annotation.error is not None:
        return {}
    labels = []
    for found in suggested_detections(located, tags, least):
        left, top, right, bottom = edges = in_shares(found.box, located.size)
        labels.append(
            fo.Detection(
                label=found.tag,
                bounding_box=[left, top, right - left, bottom - top],
                confidence=found.score,
                tags=[MARK],
                **Marks.of(located.annotation.decisions[found.tag], found.tag, edges)._asdict(),
            )
        )
    boxes = fo.Detections(detections=labels, given_by=MARK)
    return {"boxes": boxes, "heatmap": _heatmap(located, tags)}


def _heatmap(located: Located, tags: Collection[str]) -> Any:
    """Return the highest of the tags' maps at each place. An unlikely tag's map is faint."""
    grid = np.max([located.maps[tag] for tag in tags], axis=0) if tags else np.zeros((1, 1))
    factor = max(1, min(_FINER, _LONGEST // max(grid.shape)))
    image = Image.fromarray(np.round(255 * grid).astype(np.uint8))
    fine = image.resize((factor * image.width, factor * image.height), Image.Resampling.BILINEAR)
    return fo.Heatmap(map=np.array(fine), range=[0, 255], tags=[MARK], given_by=MARK)

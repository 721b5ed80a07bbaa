"""Annotations as COCO-style JSON: a category for each tag, and no boxes."""

import json
from collections.abc import Iterable
from typing import Any

from mklvision.base.files import PathLike, replacing
from mklvision.model.annotation import Annotation


def write_coco(annotations: Iterable[Annotation], path: PathLike) -> None:
    """Write the yes tags. What no person answered is listed as unknown, so it is never learned."""
    images: list[dict[str, Any]] = []
    found: list[dict[str, Any]] = []
    read = [a for a in annotations if a.error is None]
    ids = {tag: i for i, tag in enumerate(sorted({tag for a in read for tag in a.decisions}), 1)}
    for number, a in enumerate(read, 1):
        unknown = [ids[tag] for tag in ids if tag not in a.by_people]
        images.append({"id": number, "file_name": str(a.path), "unknown_category_ids": unknown})
        for tag in a.tags:
            place = {"id": len(found) + 1, "image_id": number, "category_id": ids[tag]}
            score = 1.0 if tag in a.by_people else min(a.probabilities[tag], 1 - 1e-6)
            found.append(place | {"score": score, "by": a.giver(tag)})
    categories = [{"id": number, "name": tag} for tag, number in ids.items()]
    with replacing(path) as temporary:
        temporary.write_text(
            json.dumps({"images": images, "categories": categories, "annotations": found}), "utf-8"
        )

"""COCO's JSON. A picture has the category of each annotation on it."""

import os
import re
from pathlib import Path
from typing import Any

from mklvision.base.errors import MklvisionError
from mklvision.labels.answers import UNKNOWN, YES
from mklvision.labels.formats.coco_shapes import coco_geometry, is_crowd
from mklvision.labels.formats.own import OWN_OUTPUT
from mklvision.labels.marks import MAKER, describe_unchanged, is_corrected
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import BY_MODEL, Entry, ParsedLabels
from mklvision.labels.regions import Frame, Region, stated_frame

_INTEGER = re.compile("0|-?[1-9][0-9]{0,99}")
_MORE_THAN_A_TAG = frozenset(["bbox", "segmentation", "score", "by"])


def read_coco(content: Any, path: Path, options: ReadOptions) -> ParsedLabels | None:
    if not isinstance(content, dict) or not {"images", "categories"} <= content.keys():
        return None
    parsed = ParsedLabels(path, "COCO", complete=True)
    categories = {_id(c["id"]): _name(c, path) for c in content["categories"]}
    info = content.get("info")
    maker = info.get("contributor") if isinstance(info, dict) else None
    entries, frames = {}, {}
    for image in content["images"]:
        name, key = image.get("file_name") or image["coco_url"], _id(image["id"])
        entry = entries[key] = parsed.entry(name.strip(), f"image {image['id']}")
        # Label Studio states the size as it is stored, but counts on the upright picture.
        if maker != "Label Studio":
            frames[key] = stated_frame(image.get("width"), image.get("height"))
        if unknown := image.get("unknown_category_ids"):
            # A category that was added to the output of `locate` is no person's no either.
            for category in categories if maker == MAKER else unknown:
                entry.set_label(categories[_id(category)], UNKNOWN)
    used, tags, source, guesses = set(), set(categories.values()), str(path), 0
    for number, annotation in enumerate(content["annotations"], 1):
        for part in annotation.get("segments_info") or [annotation]:
            image, category = _id(annotation["image_id"]), _id(part["category_id"])
            if image not in entries or category not in categories:
                lacking = f"category {category}" if image in entries else f"image {image}"
                parsed.notices.append(f"{path}, annotation {number}: there is no {lacking}.")
                continue
            entry, tag = entries[image], categories[category]
            used.add(tag)
            if _MORE_THAN_A_TAG.isdisjoint(part):
                entry.set_label(tag)
            else:
                place = f"{source}, annotation {number}"
                guesses += not _add_object(entry, part, tag, place, frames.get(image), tags)
    # Roboflow adds a category that only heads the others.
    headings = {category.get("supercategory") for category in content["categories"]} - used
    parsed.declared = [name for name in categories.values() if name not in headings]
    if maker == MAKER:
        _settle_own_output(parsed, options, guesses)
    return parsed


def _add_object(
    entry: Entry, part: dict[str, Any], tag: str, place: str, frame: Frame | None, tags: set[str]
) -> bool:
    """Note an annotation's tag and region, and return whether they are a person's."""
    by, mark = part.get("by"), part.get("written")
    # Tools that export a person's work with a score give it 1.
    by_person = by == "person" or (by != "model" and float(part.get("score") or 1) >= 1)
    # In our own annotations, the outline is the model's whoever the box is by.
    geometry = coco_geometry(part, frame, box_only=bool(mark)) if by_person or mark else None
    if mark and geometry and not by_person:
        by_person = is_corrected(mark, tag, geometry[0], frame, tags)
    entry.set_label(tag, YES if by_person else BY_MODEL)
    if by_person and geometry:
        entry.add_region(Region(tag, place, frame, *geometry, is_crowd(part)))
    return by_person


def _settle_own_output(parsed: ParsedLabels, options: ReadOptions, guesses: int) -> None:
    """Find the pictures as `locate` was given them, and say what is still the model's."""
    for entry in parsed.entries if "images" not in options else ():
        is_beside = os.path.isfile(parsed.source.parent / entry.name)  # noqa: PTH113
        if not is_beside and os.path.isfile(entry.name):  # noqa: PTH113
            entry.path = Path(entry.name)
    if guesses:
        parsed.notices.append(describe_unchanged(parsed.source, guesses))
    if not any(entry.is_labelled for entry in parsed.entries):
        parsed.format = OWN_OUTPUT


def _name(category: Any, path: Path) -> str:
    if category["name"] is None:
        raise MklvisionError(f"{path}: the category {category['id']} has no name. Give it one.")
    return str(category["name"])


def _id(value: Any) -> int | str:
    """Return one key for 7, 7.0 and "7"."""
    if type(value) is int:
        return value
    text = str(value).removesuffix(".0")
    return int(text) if _INTEGER.fullmatch(text) else text

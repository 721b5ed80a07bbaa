"""COCO's JSON. A picture has the category of each annotation on it."""

import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from mklvision.base.errors import MklvisionError
from mklvision.base.remote import is_remote
from mklvision.labels.answers import UNKNOWN
from mklvision.labels.formats.coco_shapes import coco_geometry, is_crowd
from mklvision.labels.formats.own.boxes import add_own_box, settle_own_boxes
from mklvision.labels.formats.own.marks import MAKER, Marks
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import BY_MODEL, ParsedLabels
from mklvision.labels.regions import UNREADABLE, Frame, Region, stated_frame
from mklvision.pictures.finding import heat_maps_in

_INTEGER = re.compile("0|-?[1-9][0-9]{0,99}")
_MORE_THAN_A_TAG = frozenset(["bbox", "segmentation", "score", "by"])
_UNKNOWN = "unknown_category_ids"


def read_coco(content: Any, path: Path, options: ReadOptions) -> ParsedLabels | None:
    if not isinstance(content, dict) or not {"images", "categories"} <= content.keys():
        return None
    parsed = ParsedLabels(path, "COCO", complete=True)
    categories = {_id(c["id"]): _name(c, path) for c in content["categories"]}
    info = content.get("info")
    maker = info.get("contributor") if isinstance(info, dict) else None
    is_own, checked = _is_own(content, maker), options.get("checked", False)
    entries, images = {}, {}
    for image in content["images"]:
        name, key = image.get("file_name") or image["coco_url"], _id(image["id"])
        entry = entries[key] = parsed.entry(name.strip(), f"image {image['id']}")
        images[key] = image
        for category in () if is_own else image.get(_UNKNOWN) or ():
            entry.set_label(categories[_id(category)], UNKNOWN)

    @cache
    def frame_of(key: int | str) -> Frame | None:
        # Label Studio states the size as it is stored, but counts on the upright picture.
        if maker == "Label Studio":
            return None
        return stated_frame(images[key].get("width"), images[key].get("height"))

    used, tags, source = set(), set(categories.values()), str(path)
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
                continue
            where = tag, f"{source}, annotation {number}", frame_of(image)
            if is_own and part.get("written"):
                # The outline is the model's, whoever the box is by.
                region = Region(*where, *coco_geometry(part, None, box_only=True) or UNREADABLE)
                marks = Marks._make(str(part.get(name) or "") for name in Marks._fields)
                add_own_box(entry, region, marks.label(region, checked, tags))
            elif not _is_by_person(part):
                entry.set_label(tag, BY_MODEL)
            else:
                entry.set_label(tag)
                if geometry := coco_geometry(part, where[2]):
                    entry.add_region(Region(*where, *geometry, is_crowd(part)))
    # Roboflow adds a category that only heads the others.
    headings = {category.get("supercategory") for category in content["categories"]} - used
    parsed.declared = [name for name in categories.values() if name not in headings]
    if is_own:
        _trace_own_pictures(parsed, options)
        settle_own_boxes(parsed, parsed.entries, checked)
    return parsed


def _is_own(content: dict[str, Any], maker: object) -> bool:
    """Tell the output of `locate`, also after another program has dropped some of its fields."""
    if maker == MAKER and any(_UNKNOWN in image for image in content["images"]):
        return True
    return any("written" in each and "peak" in each for each in content["annotations"])


def _is_by_person(part: dict[str, Any]) -> bool:
    """Tools that export a person's work with a score give it 1."""
    by = part.get("by")
    return by == "person" or (by != "model" and float(part.get("score") or 1) >= 1)


def _trace_own_pictures(parsed: ParsedLabels, options: ReadOptions) -> None:
    """Find the pictures as `locate` was given them, unless the file has moved with them."""
    folder, saved = parsed.source.parent, parsed.source.stat().st_mtime
    drawn = heat_maps_in(folder)
    for entry in parsed.entries:
        entry.saved, named = saved, Path(entry.name)
        is_beside = os.path.isfile(folder / named) and folder / named not in drawn  # noqa: PTH113
        if "images" not in options and not is_beside:
            entry.path = named if is_remote(named) or os.path.isfile(named) else None  # noqa: PTH113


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

"""COCO's JSON. A picture has the category of each annotation on it."""

from pathlib import Path
from typing import Any

from mklvision.base.errors import MklvisionError
from mklvision.labels.answers import UNKNOWN, YES
from mklvision.labels.formats.coco_shapes import coco_geometry
from mklvision.labels.formats.own import OWN_OUTPUT
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import BY_MODEL, ParsedLabels
from mklvision.labels.regions import OWN_BOXES, Region, stated_frame


def read_coco(content: Any, path: Path, options: ReadOptions) -> ParsedLabels | None:
    if not isinstance(content, dict) or not {"images", "categories"} <= content.keys():
        return None
    parsed = ParsedLabels(path, "COCO", complete=True)
    categories = {_id(c["id"]): _name(c, path) for c in content["categories"]}
    info = content.get("info")
    maker = info.get("contributor") if isinstance(info, dict) else None
    entries, frames, source = {}, {}, str(path)
    for image in content["images"]:
        name = image.get("file_name") or image["coco_url"]
        entry = entries[_id(image["id"])] = parsed.entry(name.strip(), f"image {image['id']}")
        # Label Studio states the size as it is stored, but counts on the upright picture.
        if maker != "Label Studio":
            frames[_id(image["id"])] = stated_frame(image.get("width"), image.get("height"))
        for category in image.get("unknown_category_ids") or ():
            entry.set_label(categories[_id(category)], UNKNOWN)
    used = set()
    for number, annotation in enumerate(content["annotations"], 1):
        for part in annotation.get("segments_info") or [annotation]:
            image, category = _id(annotation["image_id"]), _id(part["category_id"])
            if image in entries and category in categories:
                # Tools that export a person's work with a score give it 1.
                guessed = float(part.get("score") or 1) < 1 or part.get("by") == "model"
                entry, tag, frame = entries[image], categories[category], frames.get(image)
                entry.set_label(tag, BY_MODEL if guessed else YES)
                used.add(tag)
                if not guessed and (geometry := coco_geometry(part, frame)):
                    place, crowd = f"{source}, annotation {number}", part.get("iscrowd") in (1, "1")
                    entry.add_region(Region(tag, place, frame, *geometry, crowd))
            else:
                lacking = f"category {category}" if image in entries else f"image {image}"
                parsed.notices.append(f"{path}, annotation {number}: there is no {lacking}.")
    # Roboflow adds a category that only heads the others.
    headings = {category.get("supercategory") for category in content["categories"]} - used
    parsed.declared = [name for name in categories.values() if name not in headings]
    if maker == OWN_BOXES and not any(entry.is_labelled for entry in parsed.entries):
        parsed.format = OWN_OUTPUT
    return parsed


def _name(category: Any, path: Path) -> str:
    if category["name"] is None:
        raise MklvisionError(f"{path}: the category {category['id']} has no name. Give it one.")
    return str(category["name"])


def _id(value: Any) -> str:
    return str(value).removesuffix(".0")

"""CVAT's "for images" XML. A picture has the label of each tag and shape on it."""

from pathlib import Path

from mklvision.base.documents import Element
from mklvision.base.errors import MklvisionError
from mklvision.labels.answers import YES
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import BY_MODEL, ParsedLabels
from mklvision.labels.regions import (
    MALFORMED,
    UNREADABLE,
    Geometry,
    Region,
    around,
    rectangle,
    stated_frame,
)
from mklvision.labels.shapes import Polygons, Runs


def read_cvat(root: Element, path: Path, options: ReadOptions) -> ParsedLabels | None:
    if str(root.tag).rpartition("}")[2] != "annotations":
        return None
    if root.find("{*}track") is not None:
        raise MklvisionError(f'{path} holds video tracks. Export it as "CVAT for images".')
    parsed = ParsedLabels(path, "CVAT", complete=True)
    labels = root.iterfind("{*}meta//{*}labels/{*}label")
    parsed.declared = [
        label.findtext("{*}name") or "" for label in labels if label.find("{*}parent") is None
    ]
    for image in root.iterfind("{*}image"):
        entry = parsed.entry(image.get("name", "").strip(), f"line {image.sourceline}")
        entry.splits = tuple(filter(None, [image.get("subset")]))
        for shape in image:
            if (tag := shape.get("label")) is None:
                continue
            guessed = shape.get("source") == "auto"
            entry.set_label(tag, BY_MODEL if guessed else YES)
            if shape.tag != "tag" and not guessed and (geometry := _geometry(shape)):
                frame = stated_frame(image.get("width"), image.get("height"))
                entry.add_region(Region(tag, f"{path}, line {shape.sourceline}", frame, *geometry))
    # CVAT lists the pictures that nobody has opened yet, too.
    touched = [entry for entry in parsed.entries if YES in entry.labels.values()]
    if len(touched) < len(parsed.entries):
        parsed.complete = False
        parsed.notices.append(
            f"{len(parsed.entries) - len(touched)} pictures have no label by a person, so the "
            "task counts as unfinished. If it is finished, use --absent no."
        )
    return parsed


def _geometry(shape: Element) -> Geometry | None:
    """Return None for what has no area by its nature: tags, points, lines and skeletons."""

    def numbers(*names: str) -> list[float]:
        return [float(shape.get(name, "")) for name in names]

    try:
        degrees = float(shape.get("rotation") or 0)
        match str(shape.tag).rpartition("}")[2]:
            case "box":
                left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
                centre = (left + right) / 2, (top + bottom) / 2
                return rectangle((left, top, right, bottom), degrees, *centre)
            case "ellipse":
                x, y, across, down = numbers("cx", "cy", "rx", "ry")
                return around(Polygons.ellipse(x, y, across, down).rotated(degrees, x, y))
            case "polygon":
                return around(Polygons.of([shape.get("points", "").replace(";", ",").split(",")]))
            case "mask":
                place = [int(number) for number in numbers("width", "height", "left", "top")]
                lengths = shape.get("rle", "").split(",")
                return around(Runs.of(lengths, place[:2], place[2:], by_columns=False))
    except MALFORMED:
        return UNREADABLE
    return None

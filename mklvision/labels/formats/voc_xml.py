"""PASCAL VOC's XML: a file of objects for each picture, as labelImg and others write it."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

from mklvision.base.documents import Element, parse_xml, read_bytes, read_text
from mklvision.base.errors import MklvisionError
from mklvision.labels.answers import UNKNOWN, YES
from mklvision.labels.formats.own import OWN_OUTPUT
from mklvision.labels.hierarchy import tidy
from mklvision.labels.locating import LABEL_FOLDERS
from mklvision.labels.marks import MAKER, describe_unchanged, is_corrected
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import BY_MODEL, Entry, ParsedLabels
from mklvision.labels.regions import UNREADABLE, Region, stated_frame
from mklvision.labels.shapes import Edges
from mklvision.pictures.finding import is_picture

_TRUE = ("1", "1.0", "true", "yes")
_SIDES = ("xmin", "ymin", "xmax", "ymax")

_Fields = dict[str, Element]
"""An element's first child of each name."""


class _Object(NamedTuple):
    tag: str
    label: int
    region: Region | None
    """None unless a person has placed it."""
    element: Element


def read_voc_xml(root: Element, path: Path, options: ReadOptions) -> ParsedLabels | None:
    """Read one picture's file."""
    if _name(root.tag) != "annotation":
        return None
    parsed = ParsedLabels(path, "VOC XML", complete=True)
    _settle_own_output(parsed, _add(parsed, root, path, path.stem))
    return parsed


def read_voc_xml_files(folder: Path, files: list[Path]) -> ParsedLabels:
    """Read many, with the splits that `ImageSets/Main/<split>.txt` lists."""
    parsed, own = ParsedLabels(folder, "VOC XML", complete=True), []
    for path, name in zip(files, _picture_names(folder, files), strict=True):
        root = parse_xml(read_bytes(path), path)
        if _name(root.tag) == "annotation":
            own += _add(parsed, root, path, name)
        else:
            parsed.notices.append(f"Left out {path}, which is not a VOC annotation.")
    _settle_own_output(parsed, own)
    by_stem = {Path(entry.place).stem: entry for entry in parsed.entries}
    for listing in sorted(folder.glob("ImageSets/Main/[!.]*.txt")):
        for line in read_text(listing).splitlines():
            name = line.strip()
            if entry := by_stem.get(Path(name).stem if is_picture(name) else name):
                entry.splits += (listing.stem,)
    return parsed


def is_voc_xml(path: Path) -> bool:
    try:
        return _name(parse_xml(read_bytes(path), path).tag) == "annotation"
    except MklvisionError:
        return False


def add_voc_regions(parsed: ParsedLabels, folder: Path) -> None:
    """Give entries that have their labels already the boxes in their files in `folder`."""
    for entry in parsed.entries:
        if (path := folder / f"{entry.path.stem if entry.path else entry.name}.xml").is_file():
            try:
                root = parse_xml(read_bytes(path), path)
            except MklvisionError as error:
                parsed.notices.append(f"Left out a picture's boxes. {error}")
                continue
            for thing in _objects(root, _fields(root), path):
                if thing.region and tidy(thing.tag) in entry.labels:
                    entry.add_region(thing.region)


def _picture_names(folder: Path, files: Sequence[Path]) -> list[str]:
    """Return each file's name, after its folder's; after all its folders' if another shares both.

    The name inside a file is only the second choice: it goes stale when both files are renamed.
    """
    depth = len(folder.parts)
    places = [(*path.parts[depth:-1], path.stem) for path in files]
    names = [_joined(parts[-2:]) for parts in places]
    uses = Counter(names)
    return [_joined(p) if uses[name] > 1 else name for name, p in zip(names, places, strict=True)]


def _joined(parts: Sequence[str]) -> str:
    return "/".join(
        [*(part for part in parts[:-1] if part.lower() not in LABEL_FOLDERS), parts[-1]]
    )


def _add(parsed: ParsedLabels, root: Element, path: Path, name: str) -> list[tuple[Entry, int]]:
    """Add one file. If `locate` wrote it, list its entry and how many boxes are the model's."""
    fields = _fields(root)
    is_own = "source" in fields and _text(_fields(fields["source"]), "annotation") == MAKER
    whole_path = _text(fields, "path")
    entry = parsed.entry(whole_path if is_own and whole_path else name, path.name)
    entry.other_names = tuple(filter(None, [path.stem, _text(fields, "filename"), whole_path]))
    objects = _objects(root, fields, path)
    for tag, label, region, element in objects:
        if not tag:
            parsed.notices.append(f"{path}, line {element.sourceline}: an object has no name.")
        entry.set_label(tag, label)
        if region:
            entry.add_region(region)
    return [(entry, sum(thing.label == BY_MODEL for thing in objects))] if is_own else []


def _settle_own_output(parsed: ParsedLabels, own: Sequence[tuple[Entry, int]]) -> None:
    if not own:
        return
    for (entry, _), tag in product(own, parsed.tags):  # that the model found none is no person's no
        entry.set_label(tag, UNKNOWN)
    if guesses := sum(count for _, count in own):
        parsed.notices.append(describe_unchanged(parsed.source, guesses))
    if len(own) >= len(parsed.entries) and not any(entry.is_labelled for entry in parsed.entries):
        parsed.format = OWN_OUTPUT


def _objects(root: Element, header: _Fields, path: Path) -> list[_Object]:
    """Return a file's objects, without their parts."""
    size = _fields(header["size"]) if "size" in header else header
    frame, objects = stated_frame(_text(size, "width"), _text(size, "height")), []
    for element in root:
        if _name(element.tag) != "object":
            continue
        fields = _fields(element)
        tag, is_difficult = _text(fields, "name"), _text(fields, "difficult").lower() in _TRUE
        edges = _edges(_fields(fields["bndbox"])) if "bndbox" in fields else None
        if _text(fields, "by") == "model" and not (
            edges and is_corrected(_text(fields, "written"), tag, edges, frame)
        ):
            objects.append(_Object(tag, BY_MODEL, None, element))
            continue
        region = edges and Region(
            tag, f"{path}, line {element.sourceline}", frame, edges, None, is_difficult
        )
        objects.append(_Object(tag, UNKNOWN if is_difficult else YES, region, element))
    return objects


def _edges(box: _Fields) -> Edges:
    try:
        # Some tools write numbers with the decimal comma of their machine's language.
        left, top, right, bottom = [float(_text(box, side).replace(",", ".")) for side in _SIDES]
    except ValueError:
        return UNREADABLE[0]
    # VOC counts pixels from 1, and includes the last. A click without a drag gives no box.
    return left - (left < right), top - (top < bottom), right, bottom


def _fields(element: Element) -> _Fields:
    return {_name(child.tag): child for child in reversed(element)}


@lru_cache(maxsize=256)
def _name(tag: object) -> str:
    return str(tag).rpartition("}")[2].lower()


def _text(fields: _Fields, name: str) -> str:
    if (element := fields.get(name)) is None:
        return ""
    if len(element):  # a comment may split the text
        return "".join(map(str, element.itertext(element.tag))).strip()
    return (element.text or "").strip()

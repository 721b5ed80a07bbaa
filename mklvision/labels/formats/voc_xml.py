"""PASCAL VOC's XML: a file of objects for each picture, as labelImg and others write it."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from mklvision.base.documents import Element, parse_xml, read_bytes, read_text
from mklvision.base.errors import MklvisionError
from mklvision.labels.answers import UNKNOWN, YES
from mklvision.labels.formats.own.boxes import add_own_box, settle_own_boxes
from mklvision.labels.formats.own.marks import MAKER, Marks
from mklvision.labels.hierarchy import tidy
from mklvision.labels.locating import LABEL_FOLDERS
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import ParsedLabels
from mklvision.labels.regions import UNREADABLE, Region, stated_frame
from mklvision.labels.shapes import Edges
from mklvision.pictures.finding import is_picture

_TRUE = ("1", "1.0", "true", "yes")
_SIDES = ("xmin", "ymin", "xmax", "ymax")

_Fields = dict[str, Element]
"""An element's first child of each name."""


class _Object(NamedTuple):
    tag: str
    difficult: bool
    region: Region | None
    marks: Marks | None
    """Those of a box that `locate` wrote."""
    line: object


def read_voc_xml(root: Element, path: Path, options: ReadOptions) -> ParsedLabels | None:
    """Read one picture's file."""
    if _name(root.tag) != "annotation":
        return None
    parsed = ParsedLabels(path, "VOC XML", complete=True)
    _add(parsed, root, path, path.stem, options)
    _settle(parsed, options)
    return parsed


def read_voc_xml_files(folder: Path, files: list[Path], options: ReadOptions) -> ParsedLabels:
    """Read many, with the splits that `ImageSets/Main/<split>.txt` lists."""
    parsed = ParsedLabels(folder, "VOC XML", complete=True)
    for path, name in zip(files, _picture_names(folder, files), strict=True):
        root = parse_xml(read_bytes(path), path)
        if _name(root.tag) == "annotation":
            _add(parsed, root, path, name, options)
        else:
            parsed.notices.append(f"Left out {path}, which is not a VOC annotation.")
    _settle(parsed, options)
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
            for tag, _, region, marks, _ in _objects(root, _fields(root), path):
                is_wanted = tidy(tag) in entry.labels
                if region and is_wanted and (not marks or marks.label(region, False) == YES):
                    entry.add_region(region)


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


def _add(parsed: ParsedLabels, root: Element, path: Path, name: str, options: ReadOptions) -> None:
    fields = _fields(root)
    objects, whole_path = _objects(root, fields, path), _text(fields, "path")
    maker = _text(_fields(fields["source"]), "annotation") if "source" in fields else ""
    is_own = maker == MAKER or any(thing.marks for thing in objects)
    entry = parsed.entry(whole_path if is_own and whole_path else name, path.name)
    entry.other_names = tuple(filter(None, [path.stem, _text(fields, "filename"), whole_path]))
    entry.saved = path.stat().st_mtime if is_own else None
    for tag, difficult, region, marks, line in objects:
        if not tag:
            parsed.notices.append(f"{path}, line {line}: an object has no name.")
        elif marks and region:
            add_own_box(entry, region, marks.label(region, options.get("checked", False)))
        else:
            entry.set_label(tag, UNKNOWN if difficult else YES)
            if region:
                entry.add_region(region)


def _settle(parsed: ParsedLabels, options: ReadOptions) -> None:
    own = [entry for entry in parsed.entries if entry.saved is not None]
    settle_own_boxes(parsed, own, options.get("checked", False))


def _objects(root: Element, header: _Fields, path: Path) -> list[_Object]:
    """Return a file's objects, without their parts."""
    size = _fields(header["size"]) if "size" in header else header
    frame, objects = stated_frame(_text(size, "width"), _text(size, "height")), []
    for element in root:
        if _name(element.tag) != "object":
            continue
        fields, line, marks, region = _fields(element), element.sourceline, None, None
        tag, difficult = _text(fields, "name"), _text(fields, "difficult").lower() in _TRUE
        if ("written" in fields and "decision" in fields) or _text(fields, "by") == "model":
            marks = Marks._make(_text(fields, name) for name in Marks._fields)
        if marks or "bndbox" in fields:
            edges = _edges(_fields(fields.get("bndbox", element)))
            region = Region(tag, f"{path}, line {line}", frame, edges, None, difficult)
        objects.append(_Object(tag, difficult, region, marks, line))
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

"""PASCAL VOC's XML: a file of objects for each picture, as labelImg and others write it."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from mklvision.base.documents import Element, parse_xml, read_bytes, read_text
from mklvision.base.errors import MklvisionError
from mklvision.labels.answers import UNKNOWN, YES
from mklvision.labels.locating import LABEL_FOLDERS
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import BY_MODEL, Entry, ParsedLabels
from mklvision.labels.regions import OWN_BOXES, UNREADABLE, Geometry, Region, stated_frame
from mklvision.pictures.finding import is_picture

_TRUE = ("1", "1.0", "true", "yes")


def read_voc_xml(root: Element, path: Path, options: ReadOptions) -> ParsedLabels | None:
    """Read one picture's file."""
    if _name(root) != "annotation":
        return None
    parsed = ParsedLabels(path, "VOC XML", complete=True)
    _add(parsed, root, path)
    return parsed


def read_voc_xml_files(folder: Path, files: list[Path]) -> ParsedLabels:
    """Read many, with the splits that `ImageSets/Main/<split>.txt` lists."""
    parsed = ParsedLabels(folder, "VOC XML", complete=True)
    ours = []
    for path in files:
        root = parse_xml(read_bytes(path), path)
        if _name(root) == "annotation":
            added = _add(parsed, root, path)
            if _is_ours(root):
                ours.append(added)
        else:
            parsed.notices.append(f"Left out {path}, which is not a VOC annotation.")
    for own, tag in product(ours, parsed.tags):  # that the model found none is no person's no
        own.set_label(tag, UNKNOWN)
    by_stem = {Path(entry.place).stem: entry for entry in parsed.entries}
    for listing in sorted(folder.glob("ImageSets/Main/[!.]*.txt")):
        for line in read_text(listing).splitlines():
            name = line.strip()
            if entry := by_stem.get(Path(name).stem if is_picture(name) else name):
                entry.splits += (listing.stem,)
    return parsed


def is_voc_xml(path: Path) -> bool:
    try:
        return _name(parse_xml(read_bytes(path), path)) == "annotation"
    except MklvisionError:
        return False


def add_voc_regions(parsed: ParsedLabels, folder: Path) -> None:
    """Give entries that have their labels already the boxes in their files in `folder`."""
    for entry in parsed.entries:
        if (path := folder / f"{entry.path.stem if entry.path else entry.name}.xml").is_file():
            try:
                regions = _regions(parse_xml(read_bytes(path), path), path)
                entry.regions += [region for region in regions if region.tag in entry.labels]
            except MklvisionError as error:
                parsed.notices.append(f"Left out a picture's boxes. {error}")


def _add(parsed: ParsedLabels, root: Element, path: Path) -> Entry:
    # The file's own name comes first: the one inside goes stale when both files are renamed.
    name = path.stem
    if path.parent != parsed.source and path.parent.name.lower() not in LABEL_FOLDERS:
        name = f"{path.parent.name}/{name}" if parsed.source.is_dir() else name
    entry = parsed.entry(name, path.name)
    entry.other_names = tuple(filter(None, [path.stem, _text(root, "filename")]))
    for thing in _children(root, "object"):  # not its parts
        if not (tag := _text(thing, "name")):
            parsed.notices.append(f"{path}, line {thing.sourceline}: an object has no name.")
        entry.set_label(tag, _label(thing))
    for region in _regions(root, path):
        entry.add_region(region)
    return entry


def _label(thing: Element) -> int:
    if _text(thing, "by") == "model":
        return BY_MODEL
    return UNKNOWN if _text(thing, "difficult").lower() in _TRUE else YES


def _regions(root: Element, path: Path) -> Iterator[Region]:
    size = next(_children(root, "size"), root)
    frame = stated_frame(_text(size, "width"), _text(size, "height"))
    for thing in _children(root, "object"):
        if (label := _label(thing)) != BY_MODEL:
            for box in _children(thing, "bndbox"):
                place = f"{path}, line {thing.sourceline}"
                yield Region(_text(thing, "name"), place, frame, *_geometry(box), label == UNKNOWN)


def _geometry(box: Element) -> Geometry:
    sides = {_name(side): side.text or "" for side in box}
    try:
        left, top, right, bottom = (float(sides[n]) for n in ("xmin", "ymin", "xmax", "ymax"))
    except (KeyError, ValueError):
        return UNREADABLE
    # VOC counts pixels from 1, and includes the last. A click without a drag gives no box.
    return (left - (left < right), top - (top < bottom), right, bottom), None


def _is_ours(root: Element) -> bool:
    return any(_text(source, "annotation") == OWN_BOXES for source in _children(root, "source"))


def _children(element: Element, name: str) -> Iterator[Element]:
    return (child for child in element if _name(child) == name)


def _name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2].lower()


def _text(element: Element, name: str) -> str:
    texts = ("".join(map(str, child.itertext(child.tag))) for child in _children(element, name))
    return next(texts, "").strip()

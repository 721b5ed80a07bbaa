"""PASCAL VOC's XML: a file of objects for each picture, as labelImg and others write it."""

from pathlib import Path

from mklvision.base.documents import Element, parse_xml, read_bytes, read_text
from mklvision.base.errors import MklvisionError
from mklvision.labels.answers import UNKNOWN, YES
from mklvision.labels.locating import LABEL_FOLDERS
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import ParsedLabels
from mklvision.pictures.finding import is_picture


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
    for path in files:
        root = parse_xml(read_bytes(path), path)
        if _name(root) == "annotation":
            _add(parsed, root, path)
        else:
            parsed.notices.append(f"Left out {path}, which is not a VOC annotation.")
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


def _add(parsed: ParsedLabels, root: Element, path: Path) -> None:
    # The file's own name comes first: the one inside goes stale when both files are renamed.
    name = path.stem
    if path.parent != parsed.source and path.parent.name.lower() not in LABEL_FOLDERS:
        name = f"{path.parent.name}/{name}" if parsed.source.is_dir() else name
    entry = parsed.entry(name, path.name)
    entry.other_names = tuple(filter(None, [path.stem, _text(root, "filename")]))
    for thing in (child for child in root if _name(child) == "object"):  # not its parts
        if not (tag := _text(thing, "name")):
            parsed.notices.append(f"{path}, line {thing.sourceline}: an object has no name.")
        entry.set_label(tag, UNKNOWN if _text(thing, "difficult").lower() in _TRUE else YES)


_TRUE = ("1", "1.0", "true", "yes")


def _name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2].lower()


def _text(element: Element, name: str) -> str:
    texts = (
        "".join(map(str, child.itertext(child.tag))) for child in element if _name(child) == name
    )
    return next(texts, "").strip()

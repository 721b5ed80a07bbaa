"""PASCAL VOC's lists: `ImageSets/Main/<tag>_<split>.txt`, with pictures in `JPEGImages`.

A line holds a picture's name and 1 (present), -1 (absent) or 0 (only difficult objects: unknown).
"""

import re
from pathlib import Path

from mklvision.base.documents import read_text
from mklvision.base.errors import MklvisionError
from mklvision.labels.answers import NO, UNKNOWN
from mklvision.labels.formats.voc_xml import add_voc_regions
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import ParsedLabels
from mklvision.labels.splits import Split
from mklvision.pictures.finding import find_pictures, is_litter

_LINE = re.compile(r"(.+?)[\s,;]+([+-]?[01])")


def read_voc(root: Path, split: Split, options: ReadOptions) -> ParsedLabels | None:
    """Read one year's folder, or a VOCdevkit that holds one year."""
    patterns = ("ImageSets/Main", "VOC*/ImageSets/Main", "VOCdevkit/VOC*/ImageSets/Main")
    folders = [folder for pattern in patterns for folder in sorted(root.glob(pattern))]
    if not folders:
        return None
    if len(folders) > 1:
        years = ", ".join(str(folder.parents[1]) for folder in folders)
        raise MklvisionError(f"{root} holds several VOC years. Name one of: {years}.")
    root = folders[0].parents[1]

    lists: dict[str, dict[str, Path]] = {}
    for file in sorted(folders[0].glob("*_*.[tT][xX][tT]")):
        if not is_litter(file.name):
            tag, _, name = file.stem.rpartition("_")
            lists.setdefault(name, {})[tag] = file
    if not lists and (root / "Annotations").is_dir():
        return None
    if not lists:
        raise MklvisionError(f"{folders[0]} has no labels. It needs files such as dog_train.txt.")
    chosen = split.choose(list(lists), root)
    columns = {tag: _read_list(file) for tag, file in lists[chosen].items()}
    names = list(dict.fromkeys(name for column in columns.values() for name in column))

    parsed = ParsedLabels(root, "VOC lists", True, declared=list(columns), split=chosen)
    parsed.ap_method = "11-point" if _year(root, names) < 2010 else "envelope"
    parsed.splits = {
        name: len(read_text(next(iter(files.values()))).strip().splitlines())
        for name, files in lists.items()
    }
    pictures = Path(options.get("images") or root / "JPEGImages")
    found = find_pictures(pictures) if pictures.is_dir() else ()
    files = {key: path for path in found for key in (path.stem, path.name)}
    for name in names:
        entry = parsed.entry(name, f"split {chosen}")
        entry.path = files.get(name)
        for tag, column in columns.items():
            if (label := column.get(name, UNKNOWN)) != NO:
                entry.set_label(tag, label)
    if (root / "Annotations").is_dir():
        add_voc_regions(parsed, root / "Annotations")
    return parsed


def _read_list(file: Path) -> dict[str, int]:
    labels: dict[str, int] = {}
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if line.strip():
            match = _LINE.fullmatch(line.strip())
            if match is None:
                raise MklvisionError(
                    f"{file}, line {number}: {line[:60]!r} is not a picture's name followed by "
                    "1, -1 or 0. Correct the line."
                )
            if labels.setdefault(match[1], int(match[2])) != int(match[2]):
                raise MklvisionError(
                    f"{file}, line {number}: {match[1]} has another label above. Keep one of them."
                )
    if not labels:
        raise MklvisionError(
            f"{file} is empty. Export it again, or delete it to leave the tag out."
        )
    return labels


def _year(root: Path, names: list[str]) -> int:
    """Take the year from the folder's name, else from names like 2011_003271, else 2007."""
    if named := re.search(r"VOC\D?(20\d\d)", root.resolve().name, re.IGNORECASE):
        return int(named[1])
    return max((int(name[:4]) for name in names if re.match(r"20\d\d_", name)), default=2007)

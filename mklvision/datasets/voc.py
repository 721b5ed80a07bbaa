"""PASCAL VOC's layout: `ImageSets/Main/<tag>_<split>.txt`, with pictures in `JPEGImages`.

A line holds a picture's name and 1 (present), -1 (absent) or 0 (only difficult objects: unknown).
"""

import re
from pathlib import Path

import numpy as np

from mklvision.datasets.dataset import Dataset
from mklvision.datasets.splits import Split
from mklvision.errors import MklvisionError
from mklvision.folders import find_pictures, is_litter

_LINE = re.compile(r"(.+?)[\s,;]+([+-]?[01])")


def read_voc(root: Path, split: Split) -> Dataset | None:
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
    if not lists:
        raise MklvisionError(f"{folders[0]} has no labels. It needs files such as dog_train.txt.")
    columns = {tag: _read_list(file) for tag, file in lists[split.choose(lists, root)].items()}
    names = list(dict.fromkeys(name for column in columns.values() for name in column))
    labels = np.array([[c.get(name, 0) for name in names] for c in columns.values()], np.int8).T

    pictures = root / "JPEGImages"
    if not pictures.is_dir():
        raise MklvisionError(f"{root} has labels but no JPEGImages folder. Unpack it there.")
    files = {key: path for path in find_pictures(pictures) for key in (path.stem, path.name)}
    paths = [files.get(name, pictures / f"{name}.jpg") for name in names]
    method = "11-point" if _year(root, names) < 2010 else "envelope"
    return Dataset(paths, list(columns), labels, ap_method=method)


def _read_list(file: Path) -> dict[str, int]:
    labels: dict[str, int] = {}
    for number, line in enumerate(file.read_text("utf-8-sig", "replace").splitlines(), 1):
        if line.strip():
            match = _LINE.fullmatch(line.strip())
            if match is None:
                raise MklvisionError(
                    f"{file}, line {number}: {line[:60]!r} is not a picture's name followed by "
                    "1, -1 or 0. Correct the line, and save the file as UTF-8."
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

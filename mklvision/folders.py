"""Finding the pictures in folders."""

import logging
import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from mklvision.images import FORMATS
from mklvision.raw import RAW_SUFFIXES, is_raw

logger = logging.getLogger(__name__)

_SUFFIXES = (*(suffix for suffixes in FORMATS.values() for suffix in suffixes), *RAW_SUFFIXES)
_FROM_CAMERAS = FORMATS["JPEG"] + FORMATS["HEIF"]
_LITTER = {
    *("@eadir", "@recycle", "#recycle", "#snapshot", "__macosx", "$recycle.bin"),
    *("system volume information", "thumbs.db", "desktop.ini"),
}


def is_litter(name: str) -> bool:
    """Tell whether a file or folder is hidden, or was left by an operating system or a NAS."""
    return name.startswith(".") or name.lower() in _LITTER


def is_picture(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def stem(name: str) -> str:
    return name.rpartition(".")[0]


def twins(names: Iterable[str]) -> dict[str, str]:
    """For each RAW file that has the camera's JPEG or HEIC of the same shot, return that name."""
    names = list(names)
    if not (raws := [name for name in names if is_raw(name)]):
        return {}
    developed = {stem(n).lower(): n for n in names if n.lower().endswith(_FROM_CAMERAS)}
    return {raw: developed[key] for raw in raws if (key := stem(raw).lower()) in developed}


def walk(folder: str, _above: tuple[Path, ...] = ()) -> Iterator[os.DirEntry[str]]:
    """Yield the files in `folder` and below, sorted. Links are followed, but not in circles."""
    real = Path(folder).resolve()
    if any(visited.is_relative_to(real) for visited in _above):
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=attrgetter("name"))
    except OSError as error:
        logger.warning(f"Skipped {folder}: {error.strerror}")
        return
    for entry in entries:
        if is_litter(entry.name):
            continue
        if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
            yield from walk(entry.path, (*_above, real))
        else:
            yield entry


def pictures_among(files: Iterable[os.DirEntry[str]]) -> Iterator[os.DirEntry[str]]:
    """Yield a file for each picture of a walk: the JPEG stands for the RAW of the same shot."""
    for _, run in groupby(files, key=lambda entry: entry.path[: -len(entry.name)]):
        entries = [entry for entry in run if is_picture(entry.name)]
        doubles = twins(entry.name for entry in entries)
        yield from (entry for entry in entries if entry.name not in doubles)


def find_pictures(folder: Path) -> Iterator[Path]:
    return (Path(entry.path) for entry in pictures_among(walk(str(folder))))


def developed(path: Path) -> Path:
    """Return the file that stands for this one's shot."""
    endings = [*_FROM_CAMERAS, *map(str.upper, _FROM_CAMERAS)] if is_raw(path.name) else []
    return next(filter(Path.is_file, map(path.with_suffix, endings)), path)

"""Finding the pictures in folders."""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator
from operator import attrgetter
from pathlib import Path

from mklvision.base.remote import is_remote, is_remote_folder, list_remote
from mklvision.pictures.decoding import FORMATS
from mklvision.pictures.manifests import manifest_name, read_manifest
from mklvision.pictures.raw import RAW_SUFFIXES, is_raw

logger = logging.getLogger(__name__)

_DEVELOPED = {suffix for suffixes in FORMATS.values() for suffix in suffixes}
_SUFFIXES = (*_DEVELOPED, *RAW_SUFFIXES)
_FROM_CAMERAS = (".jpg", ".jpeg", ".heic", ".hif")
_HEAT_MAPS = manifest_name("heatmaps")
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


def walk(folder: str, _above: tuple[Path, ...] = ()) -> Iterator[os.DirEntry[str]]:
    """Yield the files in `folder` and below, sorted. Links are followed, but not in circles.

    Our heat maps are left out, unless `folder` is the one that they were written to.
    """
    real = Path(folder).resolve()
    if any(visited.is_relative_to(real) for visited in _above):
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=attrgetter("name"))
    except OSError as error:
        logger.warning(f"Skipped {folder}: {error.strerror}")
        return
    if _above and any(entry.name == _HEAT_MAPS for entry in entries):
        ours = heat_maps_in(Path(folder))
        yield from (file for file in _files_of(entries, (*_above, real)) if Path(file) not in ours)
    else:
        yield from _files_of(entries, (*_above, real))


def heat_maps_in(folder: Path) -> set[Path]:
    """Return those that were written to `folder`. They have their pictures' names and sizes."""
    return {folder / name for name, _ in read_manifest(folder / _HEAT_MAPS)}


def _files_of(
    entries: Iterable[os.DirEntry[str]], above: tuple[Path, ...]
) -> Iterator[os.DirEntry[str]]:
    for entry in entries:
        if is_litter(entry.name):
            continue
        try:
            inner = entry.is_dir()  # for a link, it keeps the `stat` that callers want next
        except OSError:
            inner = False
        if inner:
            yield from walk(entry.path, above)
        else:
            yield entry


def pictures_among(files: Iterable[os.DirEntry[str]]) -> Iterator[os.DirEntry[str]]:
    """Yield a file for each picture of a walk: the JPEG stands for the RAW of the same shot."""
    for file in files:
        ending = file.name[file.name.rfind(".") :].lower()
        if ending in _DEVELOPED or (ending in RAW_SUFFIXES and developed(Path(file)) == Path(file)):
            yield file


def walk_remote(folder: Path) -> Iterator[Path]:
    """Yield the files in a store's folder and below, sorted. A JPEG stands for its RAW."""
    listing = [(path, inner) for path, inner in list_remote(folder) if not is_litter(path.name)]
    shots = {path.stem for path, _ in listing if path.suffix.lower() in _FROM_CAMERAS}
    for path, inner in listing:
        if inner:
            yield from walk_remote(path)
        elif not (is_raw(path.name) and path.stem in shots):
            yield path


def is_folder(path: Path) -> bool:
    if is_remote(path):
        return not is_picture(path.name) and is_remote_folder(path)
    return path.is_dir()


def find_pictures(folder: Path) -> Iterator[Path]:
    if is_remote(folder):
        return (path for path in walk_remote(folder) if is_picture(path.name))
    return (Path(entry.path) for entry in pictures_among(walk(str(folder))))


def mixed_order(path: Path) -> bytes:
    """Return a sort key that is as good as random, and stays as a collection grows or moves."""
    return hashlib.sha256(os.fsencode("/".join(path.parts[-2:]))).digest()


def developed(path: Path) -> Path:
    """Return the file that stands for the shot: for a RAW file, the camera's JPEG or HEIC."""
    endings = [*_FROM_CAMERAS, *map(str.upper, _FROM_CAMERAS)] if is_raw(path.name) else []
    return next(filter(Path.is_file, map(path.with_suffix, endings)), path)

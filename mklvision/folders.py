"""Finding the pictures in folders."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from mklvision.images import FORMATS

logger = logging.getLogger(__name__)

# Pictures that cannot be decoded yet are still found, so that a run lists them as skipped.
_UNDECODED = (".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2")
_SUFFIXES = (*(suffix for suffixes in FORMATS.values() for suffix in suffixes), *_UNDECODED)


def is_litter(name: str) -> bool:
    """Tell whether a file or folder is hidden, or was left by an operating system or a NAS."""
    return name.startswith(".") or name in ("@eaDir", "__MACOSX", "$RECYCLE.BIN")


def is_picture(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def find_pictures(folder: Path, _above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the pictures in `folder` and below, sorted. Links are followed, but not in circles."""
    real = folder.resolve()
    if any(visited.is_relative_to(real) for visited in _above):
        return
    try:
        with os.scandir(folder) as entries:
            names = sorted(entry.name for entry in entries if not is_litter(entry.name))
    except OSError as error:
        logger.warning(f"Skipped {folder}: {error.strerror}")
        return
    for name in names:
        path = folder / name
        if path.is_dir():
            yield from find_pictures(path, (*_above, real))
        elif is_picture(name):
            yield path

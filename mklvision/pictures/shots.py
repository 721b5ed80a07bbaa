"""The files of one shot: a picture, perhaps its RAW file, and their sidecars."""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from mklvision.pictures.finding import developed, is_litter, is_picture, stem
from mklvision.pictures.raw import is_raw

_VERSION = re.compile(r"_\d\d(?=\.\w+$)")  # darktable's duplicates: IMG_1_01.CR2.xmp


class Shot(NamedTuple):
    files: list[Path]
    """The one that stands for the shot comes first."""
    sidecars: list[Path]
    """Those that exist."""


class Shots:
    """Finds shots, listing each folder once."""

    def __init__(self) -> None:
        self._in_folder = lru_cache(maxsize=64)(_shots_in)

    def of(self, picture: Path) -> Shot:
        return self._in_folder(picture.parent).get(picture.name) or Shot([picture], [])

    def pictures_of(self, sidecar: Path) -> list[Path]:
        shots = self._in_folder(sidecar.parent).values()
        return list({shot.files[0] for shot in shots if sidecar in shot.sidecars})


def _shots_in(folder: Path) -> dict[str, Shot]:
    """Return the shot of each picture file, by name."""
    names = sorted(name for name in os.listdir(folder) if not is_litter(name))  # noqa: PTH208
    pictures = list(filter(is_picture, names))
    shots = {name: Shot([folder / name], []) for name in pictures}
    by_lower_case = {name.lower(): name for name in pictures}
    for raw in filter(is_raw, pictures):
        twin = by_lower_case[developed(folder / raw).name.lower()]
        if not is_raw(twin):
            shots[raw] = shots[twin]
            shots[raw].files.append(folder / raw)
    # `photo.xmp` goes to the RAW file if there is one, as Lightroom means it.
    owners = {stem(name).lower(): name for name in [*reversed(pictures), *filter(is_raw, pictures)]}
    owners |= by_lower_case
    for name in names:
        if name.lower().endswith(".xmp"):
            key = stem(name).lower()
            owner = stem(name) if stem(name) in shots else owners.get(key)
            if owner := owner or owners.get(_VERSION.sub("", key)):
                shots[owner].sidecars.append(folder / name)
    return shots

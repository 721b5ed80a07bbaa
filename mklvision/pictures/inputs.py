"""From what a caller names, such as folders and arrays, to single pictures."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mklvision.base.errors import MklvisionError
from mklvision.base.files import PathLike, check_exists
from mklvision.base.remote import is_remote, shown
from mklvision.pictures.decoding import FORMATS, Picture, Pixels, Upload
from mklvision.pictures.finding import find_pictures, is_folder

PictureInput = PathLike | bytes | Upload | Image.Image | Pixels
"""A picture file or its content, a folder of them, a Pillow image, or an RGB array of bytes."""


def expand(pictures: PictureInput | Iterable[PictureInput]) -> Iterator[Picture]:
    """Yield every picture that is given, or is in a given folder."""
    single = isinstance(pictures, str | os.PathLike | bytes | Upload | Image.Image)
    given: Any = [pictures] if single or getattr(pictures, "ndim", 0) in (2, 3) else pictures
    for item in given:
        if isinstance(item, np.ndarray):
            if item.dtype != np.uint8 or item.shape[2:] not in ((), (3,), (4,)):
                raise MklvisionError(
                    f"An array of {item.dtype} with shape {item.shape} is not a picture. "
                    "Pass uint8 RGB values with shape (height, width, 3)."
                )
            yield Image.fromarray(item)
        elif isinstance(item, bytes):
            yield Upload(item)
        elif isinstance(item, Upload | Image.Image):
            yield item
        elif is_folder(Path(item)):
            yield from find_pictures(Path(item))
        else:
            yield Path(item)


class PictureFiles(list[Path]):
    """The pictures that some files and folders were found to hold."""

    @classmethod
    def among(cls, places: PathLike | Iterable[PathLike]) -> PictureFiles:
        """Walk the folders, unless `places` is the result of that. Errors as `count_pictures`."""
        if isinstance(places, cls):
            return places
        given = [places] if isinstance(places, str | os.PathLike) else places
        return cls(_files_in([Path(place) for place in given]))


def count_pictures(paths: Sequence[Path]) -> int:
    """Count the pictures to tag. A mistyped path or an empty search is an error, not a result."""
    return sum(1 for _ in _files_in(paths))


def _files_in(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if not is_remote(path):
            check_exists(path)
    files = (picture for picture in expand(paths) if isinstance(picture, Path))
    if (first := next(files, None)) is None:
        raise MklvisionError(
            f"There are no pictures in {', '.join(map(shown, paths))}. "
            f"Name a folder with {', '.join(FORMATS)} files."
        )
    return chain([first], files)

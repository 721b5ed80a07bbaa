"""A picture is known by a hash of what it shows, whatever its path and keywords."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from mklvision.cache import Cache, key_of
from mklvision.errors import UnreadablePicture
from mklvision.images import Picture, opened, orientation


class Identified(NamedTuple):
    digest: str
    picture: Picture
    """Decoded, if finding the hash took that."""
    signature: tuple[int, int, int] = (0, 0, 0)


def identify(picture: Picture, cache: Cache) -> str:
    """Return the picture's hash. A file whose path, size and times are known is not read again."""
    return look_up(picture, cache).digest


def look_up(picture: Picture, cache: Cache) -> Identified:
    if not isinstance(picture, Path):
        return Identified(*_hash(picture))
    try:
        marks = signature(picture.stat())
    except OSError as error:
        raise UnreadablePicture(error.strerror) from error
    key = "file/" + key_of(picture.absolute(), *marks)
    if known := cache.get([key]):
        return Identified(known[key].decode(), picture, marks)
    digest, kept = _hash(picture)
    cache.put({key: digest.encode()})
    return Identified(digest, kept, marks)


def signature(stat: os.stat_result) -> tuple[int, int, int]:
    """Return what changes whenever a file does."""
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _hash(picture: Picture) -> tuple[str, Picture]:
    with opened(picture) as image:
        digest, kept = hashlib.sha256(), picture
        if image is not picture and isinstance(image, JpegImageFile) and image.fp:
            image.fp.seek(0)
            parts = _jpeg_parts(image.fp.read())
        else:
            parts, kept = _pixel_parts(image), image
        for part in parts:
            digest.update(part)
        digest.update(str(orientation(image)).encode())
        return digest.hexdigest()[:32], kept


def _jpeg_parts(data: bytes) -> Iterator[bytes]:
    """Yield a JPEG without its comment and application segments, which hold the metadata."""
    at = 2
    while data[at] == 0xFF and data[at + 1] not in (0xDA, 0xFF):  # up to the first scan
        end = at + 2 + int.from_bytes(data[at + 2 : at + 4])
        if not (0xE0 <= data[at + 1] <= 0xEF or data[at + 1] == 0xFE):
            yield data[at:end]
        at = end
    yield data[at:]


def _pixel_parts(image: Image.Image) -> Iterator[bytes]:
    yield image.tobytes()
    yield repr(
        (image.mode, image.size, image.getpalette(), image.info.get("transparency"))
    ).encode()

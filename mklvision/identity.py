"""A picture is known by a hash of what it shows, whatever its path and keywords."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from PIL import ExifTags, Image

from mklvision.cache import Cache, key_of
from mklvision.errors import UnreadablePicture
from mklvision.images import Picture, opened


def identify(picture: Picture, cache: Cache) -> str:
    """Return the picture's hash. A file whose path, size and times are known is not read again."""
    if not isinstance(picture, Path):
        return content_hash(picture)
    try:
        stat = picture.stat()
    except OSError as error:
        raise UnreadablePicture(error.strerror) from error
    key = "file/" + key_of(picture.absolute(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    if known := cache.get([key]):
        return known[key].decode()
    digest = content_hash(picture)
    cache.put({key: digest.encode()})
    return digest


def content_hash(picture: Picture) -> str:
    with opened(picture) as image:
        digest = hashlib.sha256()
        if isinstance(picture, Path) and image.format in ("JPEG", "MPO"):
            parts = _jpeg_parts(picture.read_bytes())
        else:
            parts = _pixel_parts(image)
        for part in parts:
            digest.update(part)
        digest.update(str(image.getexif().get(ExifTags.Base.Orientation) or 1).encode())
        return digest.hexdigest()[:32]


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

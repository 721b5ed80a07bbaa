"""A picture is known by a hash of what it shows, whatever its path and keywords."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from mklvision.base.cache import Cache, key_of
from mklvision.base.errors import UnreadablePicture
from mklvision.base.remote import absolute, is_remote, read_remote, remote_signature
from mklvision.pictures.decoding import Picture, Upload, opened, orientation

Signature = tuple[int, int, int]


class Identified(NamedTuple):
    digest: str
    picture: Picture
    """Decoded or fetched, if finding the hash took that."""
    signature: Signature = (0, 0, 0)


def identify(picture: Picture, cache: Cache) -> str:
    """Return the picture's hash. A file whose path, size and times are known is not read again."""
    return look_up(picture, cache).digest


def look_up(picture: Picture, cache: Cache) -> Identified:
    found, entries = look_up_unsaved(picture, cache)
    cache.put(entries)
    return found


def look_up_unsaved(picture: Picture, cache: Cache) -> tuple[Identified, dict[str, bytes]]:
    """Also return what is new to the cache, for a caller who has more to write."""
    if not isinstance(picture, Path):
        _, own, kept = _hash(picture)
        return Identified(own, kept), {}
    digest, marks = known_digest(picture, cache)
    marks = marks or signature_of(picture)
    if digest:
        return Identified(digest, picture, marks), {}
    with _reading():
        whole = Upload(read_remote(picture), picture.name) if is_remote(picture) else picture
    turns, digest, kept = _hash(whole)
    entries = entries_for(picture, marks, digest) | {f"turns/{digest}": " ".join(turns).encode()}
    return Identified(digest, kept, marks), entries


def turned_digests(digest: str, path: Path, cache: Cache) -> list[str]:
    """Return the hashes that the picture at `path` would have with each EXIF orientation."""
    stored = cache.get([key := f"turns/{digest}"])
    return stored[key].decode().split() if stored else _hash(path)[0]


def known_digest(path: Path, cache: Cache) -> tuple[str | None, Signature | None]:
    """Return the file's hash if it is known. A store is not asked about a file never seen."""
    if is_remote(path) and not cache.get([_key(path)]):
        return None, None
    key = _key(path, *(marks := signature_of(path)))
    return cache.get([key]).get(key, b"").decode() or None, marks


def entries_for(path: Path, marks: Signature, digest: str) -> dict[str, bytes]:
    """Return what the cache needs for `known_digest`."""
    return {_key(path, *marks): digest.encode()} | ({_key(path): b""} if is_remote(path) else {})


def signature_of(path: Path) -> Signature:
    with _reading():
        return remote_signature(path) if is_remote(path) else signature(path.stat())


def _key(path: Path, *marks: int) -> str:
    return "file/" + key_of(absolute(path), *marks)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise UnreadablePicture(getattr(error, "strerror", None) or str(error)) from error


def signature(stat: os.stat_result) -> Signature:
    """Return what changes whenever a file does."""
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _hash(picture: Picture) -> tuple[list[str], str, Picture]:
    """Return the hash for each orientation, its own hash, and the picture as far as decoded."""
    with opened(picture) as image:
        digest, kept = hashlib.sha256(), picture
        if image is not picture and isinstance(image, JpegImageFile) and image.fp:
            image.fp.seek(0)
            parts = _jpeg_parts(image.fp.read())
        else:
            parts, kept = _pixel_parts(image), image
        for part in parts:
            digest.update(part)

        def turned(value: int) -> str:
            whole = digest.copy()
            whole.update(str(value).encode())
            return whole.hexdigest()[:32]

        return [turned(value) for value in range(1, 9)], turned(orientation(image)), kept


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

"""The app's thumbnails, which are kept in the cache."""

from pathlib import Path

from mklvision.base.cache import Cache
from mklvision.pictures.decoding import thumbnail

_PIXELS = 280 * 210


def kept_thumbnail(digest: str, path: Path, cache: Cache) -> bytes:
    key = f"thumbnail/{digest}"
    if not (found := cache.get([key])):
        cache.put(found := {key: thumbnail(path, _PIXELS)})
    return found[key]

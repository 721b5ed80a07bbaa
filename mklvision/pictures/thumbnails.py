"""Small copies of a picture, which are kept in the cache.

The thumbnail is for people. The miniature, 32 × 32 grey levels, tells a picture that was saved
again from another that took its place.
"""

from pathlib import Path

import numpy as np
from PIL import Image

from mklvision.base.cache import Cache
from mklvision.pictures.decoding import as_jpeg, read_pixels

_PIXELS = 280 * 210
_SIDE = 32
_NOISE, _NOISE_BY_CONTRAST = 3, 0.15  # grey levels that compression may change in a miniature


def kept_thumbnail(digest: str, path: Path, cache: Cache) -> bytes:
    """Return a small JPEG."""
    return _kept("thumbnail", digest, path, cache)


def kept_miniature(digest: str, path: Path, cache: Cache) -> bytes:
    return _kept("miniature", digest, path, cache)


def is_saved_again(before: bytes, now: bytes, lossy: bool) -> bool:
    """Tell from two miniatures whether they show one picture, perhaps rotated.

    A `lossy` format changes the pixels at each saving. With any other, a picture that differs and
    is not rotated is a new one, however similar, such as the next part under a fixed camera.
    """
    old, new = (np.frombuffer(m, np.uint8).reshape(_SIDE, _SIDE).astype(int) for m in (before, now))
    differences = [np.abs(old - np.rot90(new, turns)).max() for turns in range(4)]
    if not lossy and differences[0] <= min(differences):
        return False
    return bool(min(differences) <= _NOISE + _NOISE_BY_CONTRAST * old.std())


def _kept(kind: str, digest: str, path: Path, cache: Cache) -> bytes:
    if not (found := cache.get([f"{kind}/{digest}"])):
        pixels = read_pixels(path, _PIXELS)
        small = (
            Image.fromarray(pixels).convert("L").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
        )
        found = {f"thumbnail/{digest}": as_jpeg(pixels), f"miniature/{digest}": small.tobytes()}
        cache.put(found)
    return found[f"{kind}/{digest}"]

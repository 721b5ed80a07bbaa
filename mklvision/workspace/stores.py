"""Finding the label store that belongs to a folder."""

import hashlib
import os
from contextlib import closing, suppress
from pathlib import Path

from mklvision.base.cache import Cache
from mklvision.base.errors import MklvisionError, UnreadablePicture
from mklvision.labels.store_file import STORE_SUFFIX, StoreFile, stores_folder
from mklvision.pictures.finding import find_pictures
from mklvision.pictures.identity import identify

_SAMPLE = 40


def store_for(folder: Path) -> Path:
    """Return the store that is this folder's, or was before the folder moved; else a new place."""
    home = stores_folder()
    name = f"{folder.name[:40]}-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]}"
    own, orphans = home / f"{name}{STORE_SUFFIX}", []
    for path in sorted(home.glob(f"*{STORE_SUFFIX}")):
        with suppress(MklvisionError), closing(StoreFile(path)) as store:
            if store.folder == folder:
                return path
            if store.folder and not store.folder.exists():
                orphans.append((path, store.places().keys()))
    if own.exists() or not orphans or not folder.is_dir():
        return own
    pictures, digests = list(find_pictures(folder)), []
    with closing(Cache()) as cache:
        for picture in pictures[:: len(pictures) // _SAMPLE + 1]:
            with suppress(UnreadablePicture):
                digests.append(identify(picture, cache))
    for path, known in orphans:
        # Each must be most of the other: a few copies from a drive that is away are not that drive.
        share = sum(digest in known for digest in digests) / max(len(digests), 1)
        if share > 0.5 and share * len(pictures) > 0.5 * len(known):
            return path
    return own

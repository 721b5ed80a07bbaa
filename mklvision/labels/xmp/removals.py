"""The tags that an owner has taken out of the sidecars that we wrote."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from mklvision.base.documents import read_bytes
from mklvision.base.errors import MklvisionError
from mklvision.labels.xmp.keywords import keywords_in
from mklvision.labels.xmp.ledger import checksum, recall
from mklvision.labels.xmp.packet import Packet


def removed_tags(records: sqlite3.Connection, picture: Path) -> set[str]:
    removed: set[str] = set()
    for path in (Path(f"{picture}.xmp"), picture.with_suffix(".xmp")):
        with suppress(MklvisionError, OSError):  # writing sidecars reports a damaged one
            change = recall(records, path) if path.is_file() else None
            if change is not None and checksum(data := read_bytes(path)) != change.checksum:
                removed |= keywords_in(Packet(data, path), change.tags).removed
    return removed

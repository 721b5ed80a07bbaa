"""The record of what we changed in each sidecar, which `undo` works from."""

import hashlib
import json
import sqlite3
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from mklvision.base.records import open_records, place_key


@dataclass
class Change:
    original: bytes | None = None
    """The sidecar before our first change, or None if there was none."""
    checksum: str | None = None
    """Of what we last wrote; None once somebody else has written between our runs."""
    tags: list[str] = field(default_factory=list)
    added: list[tuple[str, str]] = field(default_factory=list)
    """Each (field, value) that we put in."""


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def recall(records: sqlite3.Connection, sidecar: Path) -> Change | None:
    query = "SELECT original, checksum, tags, added FROM sidecars WHERE path = ?"
    if (row := records.execute(query, [place_key(sidecar)]).fetchone()) is None:
        return None
    original = None if row[0] is None else zlib.decompress(row[0])
    return Change(original, row[1], json.loads(row[2]), [(f, v) for f, v in json.loads(row[3])])


def note(records: sqlite3.Connection, sidecar: Path, change: Change) -> None:
    original = None if change.original is None else zlib.compress(change.original)
    lists = json.dumps(change.tags), json.dumps(change.added)
    with records:
        row = place_key(sidecar), original, change.checksum, *lists
        records.execute("REPLACE INTO sidecars VALUES (?, ?, ?, ?, ?)", row)


def forget(records: sqlite3.Connection, sidecar: Path) -> None:
    with records:
        records.execute("DELETE FROM sidecars WHERE path = ?", [place_key(sidecar)])


def written_tags() -> dict[bytes, list[str]]:
    """Return the tags that we added to each sidecar, by its `place_key`."""
    with open_records() as records:
        rows = records.execute("SELECT path, tags FROM sidecars")
        return {path: json.loads(tags) for path, tags in rows}

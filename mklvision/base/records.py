"""What must outlive the cache: people's corrections, and what was written where.

It is one SQLite file for each user. See docs/formats.md.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from mklvision.base.errors import MklvisionError
from mklvision.base.files import data_folder
from mklvision.base.remote import absolute

FORMAT_VERSION = 1

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS verdicts (
    digest TEXT, tag TEXT, label INTEGER NOT NULL, PRIMARY KEY (digest, tag)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS places (digest TEXT PRIMARY KEY, path BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, destination BLOB NOT NULL, folder BLOB NOT NULL,
    form TEXT NOT NULL, size INTEGER, content TEXT, checksum TEXT);
CREATE TABLE IF NOT EXISTS written (
    run INTEGER REFERENCES runs ON DELETE CASCADE, path TEXT, tag TEXT, probability REAL NOT NULL,
    decision TEXT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (run, path, tag)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS written_by_path ON written (path);
CREATE TABLE IF NOT EXISTS sidecars (
    path BLOB PRIMARY KEY, original BLOB, checksum TEXT, tags TEXT NOT NULL, added TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class RecordsUnavailable(MklvisionError):
    """The records cannot be read or written."""


@contextmanager
def open_records(writing: bool = False) -> Iterator[sqlite3.Connection]:
    """Yield the records. Unless `writing`, a user who has none gets empty ones and no file."""
    path = data_folder() / "records.sqlite"
    try:
        if writing:
            path.parent.mkdir(parents=True, exist_ok=True)
        stored = writing or path.exists()
    except OSError as error:
        raise _unavailable(path, error.strerror) from error
    # In a read-only folder SQLite could not make the files that it needs even for reading.
    frozen = "?immutable=1" if not writing and not os.access(path.parent, os.W_OK) else ""
    address = path.absolute().as_uri() + frozen if stored else ":memory:"
    try:
        with closing(
            sqlite3.connect(address, timeout=60, check_same_thread=False, uri=True)
        ) as records:
            (version,) = records.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise MklvisionError(f"{path} was made by a newer mklvision. Upgrade mklvision.")
            if version < FORMAT_VERSION:
                records.executescript(_SCHEMA)
            records.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL")
            yield records
    except sqlite3.Error as error:
        raise _unavailable(path, error) from error


def _unavailable(path: Path, reason: object) -> RecordsUnavailable:
    return RecordsUnavailable(
        f"The records in {path} cannot be used: {reason}. "
        "Check the disk, or set MKLVISION_DATA to a folder that you may write."
    )


def place_key(path: Path) -> bytes:
    """Return a path as it is stored. Not every file name is valid text."""
    return os.fsencode(path.parent.resolve() / path.name)


def verdicts_on(records: sqlite3.Connection, digest: str) -> dict[str, int]:
    """Return people's corrections for one picture, by tag."""
    return dict(records.execute("SELECT tag, label FROM verdicts WHERE digest = ?", [digest]))


def keep_verdicts(verdicts: Iterable[tuple[str, str, int]]) -> None:
    """Store corrections, each as (hash of the picture, tag, label)."""
    if verdicts := list(verdicts):
        with open_records(writing=True) as records, records:
            records.executemany("REPLACE INTO verdicts VALUES (?, ?, ?)", verdicts)


def keep_places(pictures: Iterable[tuple[str, Path]]) -> None:
    """Note where training pictures are, which a model does not say."""
    with open_records(writing=True) as records, records:
        rows = ((digest, os.fsencode(absolute(path))) for digest, path in pictures)
        records.executemany("REPLACE INTO places VALUES (?, ?)", rows)


def find_places(digests: Iterable[str]) -> dict[str, Path]:
    with open_records() as records:
        return {
            digest: Path(os.fsdecode(path))
            for digest in digests
            for (path,) in records.execute("SELECT path FROM places WHERE digest = ?", [digest])
        }

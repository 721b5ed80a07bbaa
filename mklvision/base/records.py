"""The records of what was written where: the rows of recent outputs, and changes to sidecars.

It is one SQLite file for each user. See docs/formats.md.
"""

import os
from pathlib import Path

from mklvision.base.database import Database
from mklvision.base.remote import is_remote

FORMAT_VERSION = 2
FILE = "records.sqlite"

# Version 1 also had the tables `verdicts` and `places`, which the history of answers takes over.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, destination BLOB NOT NULL, folder BLOB NOT NULL,
    form TEXT NOT NULL, size INTEGER, content TEXT, checksum TEXT);
CREATE TABLE IF NOT EXISTS written (
    run INTEGER REFERENCES runs ON DELETE CASCADE, path TEXT, tag TEXT, probability REAL NOT NULL,
    decision TEXT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (run, path, tag)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS written_by_path ON written (path);
CREATE INDEX IF NOT EXISTS written_by_digest ON written (digest);
CREATE TABLE IF NOT EXISTS sidecars (
    path BLOB PRIMARY KEY, original BLOB, checksum TEXT, tags TEXT NOT NULL, added TEXT NOT NULL)
"""


def open_records() -> Database:
    return Database(FILE, FORMAT_VERSION, lambda new: new.create_tables(_SCHEMA), durable=False)


def place_key(path: Path) -> bytes:
    """Return a path as it is stored. Not every file name is valid text."""
    return os.fsencode(path if is_remote(path) else path.parent.resolve() / path.name)

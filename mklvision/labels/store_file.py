"""The file of a label store: a collection's folder and pictures, and a copy of their answers.

The copy is what lets the file be carried to another machine. See docs/formats.md.
"""

import json
import os
import sqlite3
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mklvision.base.cache import key_of
from mklvision.base.errors import MklvisionError
from mklvision.base.files import data_folder
from mklvision.labels.answers import UNDATED, Answer, Batch

FORMAT_VERSION = 2
STORE_SUFFIX = ".sqlite"

_APPLICATION = int.from_bytes(b"mklv")
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS collection (folder BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS pictures (digest TEXT PRIMARY KEY, path BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS tags (name TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS labels (
    tag TEXT, digest TEXT, label INTEGER NOT NULL, time REAL NOT NULL DEFAULT 0,
    PRIMARY KEY (tag, digest)) WITHOUT ROWID;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_FROM_VERSION_1 = f"""
BEGIN IMMEDIATE;
ALTER TABLE labels ADD COLUMN time REAL NOT NULL DEFAULT 0;
DELETE FROM tags WHERE name IN (SELECT tag FROM labels);
DROP TABLE actions;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_ODD_ROWS = """
SELECT EXISTS (SELECT 1 FROM labels WHERE label NOT IN (1, -1, 0) OR typeof(digest) != 'text'
        OR typeof(tag) != 'text')
    OR EXISTS (SELECT 1 FROM tags WHERE typeof(name) != 'text')
    OR EXISTS (SELECT 1 FROM pictures WHERE typeof(path) != 'blob' OR instr(path, x'00')
        OR typeof(digest) != 'text')
    OR EXISTS (SELECT 1 FROM collection WHERE typeof(folder) != 'blob' OR instr(folder, x'00'))
"""


def stores_folder() -> Path:
    """Return where the label stores are, unless a user names another place."""
    return data_folder() / "labels"


class StoreFile:
    """Threads and processes may share one. Every change is on the disk when its method returns."""

    def __init__(self, path: Path, create: bool = False) -> None:
        self.path, self._lock = path, threading.RLock()
        with self._guarded():
            self._database = sqlite3.connect(
                path, timeout=60, check_same_thread=False, isolation_level=None
            )
            if create and not self._one("SELECT count(*) FROM sqlite_master"):
                self._database.executescript(_SCHEMA)
            if self._one("PRAGMA application_id") != _APPLICATION:
                raise MklvisionError(f"{path} is not a label store of mklvision. Check the path.")
            self.version: int = self._one("PRAGMA user_version")
            if self.version > FORMAT_VERSION:
                raise MklvisionError(f"{path} was made by a newer mklvision. Upgrade mklvision.")
            if self._one("PRAGMA quick_check") != "ok" or self._one(_ODD_ROWS):
                raise self._damaged()

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @property
    def folder(self) -> Path | None:
        """Where the pictures were when the store was last used."""
        rows = self._all("SELECT folder FROM collection")
        return Path(os.fsdecode(rows[0][0])) if rows else None

    def move_to(self, folder: Path) -> None:
        with self._writing():
            self._database.execute("DELETE FROM collection")
            self._database.execute("INSERT INTO collection VALUES (?)", [os.fsencode(folder)])

    def places(self) -> dict[str, Path]:
        """Return where each picture was last seen, by its hash."""
        folder = self.folder or Path()
        return {d: folder / os.fsdecode(p) for d, p in self._all("SELECT * FROM pictures")}

    def place(self, pictures: Mapping[str, Path]) -> None:
        folder = self.folder or Path()
        rows = [
            (
                digest,
                os.fsencode(p.relative_to(folder) if p.is_relative_to(folder) else p.absolute()),
            )
            for digest, p in pictures.items()
        ]
        with self._writing():
            self._database.executemany("REPLACE INTO pictures VALUES (?, ?)", rows)

    def members(self) -> set[str]:
        """Return the hashes of the collection's pictures."""
        query = "SELECT digest FROM pictures UNION SELECT digest FROM labels"
        return {digest for (digest,) in self._all(query)}

    def remove(self, digests: Collection[str]) -> None:
        """Take pictures out of the collection."""
        with self._writing():
            for table in ("pictures", "labels"):
                self._database.executemany(f"DELETE FROM {table} WHERE digest = ?", zip(digests))

    def unused_tags(self) -> list[str]:
        """Return the tags that had no label in format version 1."""
        query = "SELECT name FROM tags WHERE name NOT IN (SELECT tag FROM labels)"
        return [name for (name,) in self._all(query)]

    def replace_unused_tag(self, tag: str, name: str | None) -> None:
        with self._writing():
            if self._database.execute("DELETE FROM tags WHERE name = ?", [tag]).rowcount and name:
                self._database.execute("REPLACE INTO tags VALUES (?)", [name])

    def answers(self) -> list[Answer]:
        """Return the latest word on each picture and tag, with the time of its last change."""
        when = "CAST(time AS REAL)" if self.version > 1 else UNDATED
        return [Answer(*row) for row in self._all(f"SELECT digest, tag, label, {when} FROM labels")]

    def keep(self, answers: Iterable[Answer]) -> None:
        with self._writing():
            rows = ((a.tag, a.picture, a.label, a.time) for a in answers)
            query = "REPLACE INTO labels (tag, digest, label, time) VALUES (?, ?, ?, ?)"
            self._database.executemany(query, rows)

    def earlier_actions(self) -> list[Batch]:
        """Return the actions of format version 1, which kept only what takes each one back."""
        if self.version > 1:
            return []
        state = {(a.picture, a.tag): a.label for a in self.answers()}
        steps = []
        query = "SELECT description, reversal, replaced, replacement FROM actions ORDER BY id DESC"
        for description, reversal, *replaced in self._all(query):
            try:
                before = {(str(d), str(t)): int(label) for t, d, label in json.loads(reversal)[0]}
            except ValueError, TypeError, LookupError:
                raise self._damaged() from None
            steps.append((str(description), {key: state.get(key, 0) for key in before}, replaced))
            state |= before
        steps.append(("earlier labels", {k: v for k, v in state.items() if v}, [None]))
        batches, mark = [], ""
        for description, labels, replaced in reversed(steps):
            mark = key_of(mark, sorted(labels.items()))[:12]  # the same in every copy of the file
            answers = [Answer(d, tag, label, UNDATED, mark) for (d, tag), label in labels.items()]
            names = (str(replaced[0]), str(replaced[1])) if replaced[0] else None
            batches.append(Batch("app", description, answers, self.path, names))
        return batches

    def upgrade(self) -> None:
        """Bring the file to this format version. Its `earlier_actions` must be in the history."""
        with self._guarded():
            if self._one("PRAGMA user_version") == 1:
                self._database.executescript(_FROM_VERSION_1)
            self.version = FORMAT_VERSION

    def _damaged(self) -> MklvisionError:
        return MklvisionError(f"{self.path} is damaged. Put back a copy of it.")

    def _all(self, query: str, *values: object) -> list[Any]:
        with self._guarded():
            return self._database.execute(query, values).fetchall()

    def _one(self, query: str, *values: object) -> Any:
        return self._all(query, *values)[0][0]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._guarded(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.Error, UnicodeDecodeError) as error:
                raise MklvisionError(
                    f"The label store {self.path} cannot be used: {error}. Check the file and disk."
                ) from error

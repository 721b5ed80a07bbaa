"""A collection's labels in SQLite, with a record of each action so that it can be undone."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mklvision.base.errors import MklvisionError
from mklvision.labels.hierarchy import tidy

FORMAT_VERSION = 1
SUFFIX = ".sqlite"

_APPLICATION = int.from_bytes(b"mklv")
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS collection (folder BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS pictures (digest TEXT PRIMARY KEY, path BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS tags (name TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS labels (
    tag TEXT, digest TEXT, label INTEGER NOT NULL, PRIMARY KEY (tag, digest)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS actions (
    id INTEGER PRIMARY KEY AUTOINCREMENT, description TEXT NOT NULL, reversal TEXT NOT NULL,
    replaced TEXT, replacement TEXT);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_ODD_ROWS = """
SELECT EXISTS (SELECT 1 FROM labels WHERE label NOT IN (1, -1) OR typeof(digest) != 'text')
    OR EXISTS (SELECT 1 FROM tags WHERE typeof(name) != 'text')
    OR EXISTS (SELECT 1 FROM pictures WHERE typeof(path) != 'blob' OR instr(path, x'00'))
    OR EXISTS (SELECT 1 FROM collection WHERE typeof(folder) != 'blob' OR instr(folder, x'00'))
"""

Label = tuple[str, str, int]
"""A tag, a picture's hash, and 1 for yes, -1 for no or 0 to forget it."""


class LabelStore:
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
            if self._one("PRAGMA user_version") > FORMAT_VERSION:
                raise MklvisionError(f"{path} was made by a newer mklvision. Upgrade mklvision.")
            if self._one("PRAGMA quick_check") != "ok" or self._one(_ODD_ROWS):
                raise MklvisionError(f"{path} is damaged. Put back a copy of it.")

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

    def tags(self) -> list[str]:
        return sorted((name for (name,) in self._all("SELECT name FROM tags")), key=str.casefold)

    def labels(self, tag: str) -> dict[str, int]:
        """Return the tag's yeses and noes, by the picture's hash."""
        return dict(self._all("SELECT digest, label FROM labels WHERE tag = ?", tag))

    def counts(self) -> dict[str, tuple[int, int]]:
        """Return how many labels each tag has, and how many of them are yeses."""
        query = (
            "SELECT name, count(label), total(label > 0) "
            "FROM tags LEFT JOIN labels ON name = tag GROUP BY name"
        )
        return {name: (labels, int(yeses)) for name, labels, yeses in self._all(query)}

    def labelled(self) -> set[str]:
        return {digest for (digest,) in self._all("SELECT DISTINCT digest FROM labels")}

    def spelling(self, name: str) -> str:
        """Return a tag's name as it is stored, or would be. Letter case makes no new tag."""
        if not (name := tidy(name)):
            raise MklvisionError("A tag needs a name.")
        tags = self.tags()
        return name if name in tags else {t.casefold(): t for t in tags}.get(name.casefold(), name)

    def successor(self, name: str) -> str:
        """Return what a tag is called now, if it was renamed or merged; else its name."""
        tags = self.tags()
        query = "SELECT replaced, replacement FROM actions WHERE replaced NOT NULL ORDER BY id"
        for replaced, replacement in self._all(query):
            name = replacement if name == replaced and name not in tags else name
        return name

    def label(self, labels: Iterable[Label], description: str | None = None) -> None:
        """Store labels as one action. A tag that is not there, or no longer, is added."""
        labels = list(labels)
        with self._writing():
            names = {tag: self.spelling(tag) for tag in {tag for tag, _, _ in labels}}
            about = f" for {next(iter(names.values()))}" if len(names) == 1 else ""
            count = f"{len(labels)} label{'s' * (len(labels) != 1)}"
            renamed = [(names[tag], digest, label) for tag, digest, label in labels]
            self._act(description or count + about, renamed, dict.fromkeys(names.values(), True))

    def rename(self, tag: str, name: str) -> str:
        with self._writing():
            if (taken := self.spelling(name)) != tag and taken in self.tags():
                raise MklvisionError(f"There is a tag {taken} already. Merge the two instead.")
            if (name := tidy(name)) != tag:
                self._replace(f"renaming {tag} to {name}", tag, name, self.labels(tag))
            return name

    def merge(self, tag: str, into: str) -> None:
        """Give `into` the yeses of both. A no stays only if both had it: they may differ."""
        with self._writing():
            one, other = self.labels(tag), self.labels(into)
            both = {d: max(one.get(d, 0), other.get(d, 0)) for d in one.keys() | other.keys()}
            if tag != into:
                self._replace(f"merging {tag} into {into}", tag, into, both)

    def delete(self, tag: str) -> None:
        with self._writing():
            self._act(f"deleting {tag}", [(tag, d, 0) for d in self.labels(tag)], {tag: False})

    def last_action(self) -> tuple[int, str] | None:
        """Return the number and description of what `undo` would take back."""
        rows = self._all("SELECT id, description FROM actions ORDER BY id DESC LIMIT 1")
        return rows[0] if rows else None

    def undo(self, number: int | None = None) -> None:
        """Take back the last action. With its `number`, refuse if another has followed it."""
        with self._writing():
            if (last := self.last_action()) is None or number not in (None, last[0]):
                raise MklvisionError("That is no longer the last action, so nothing was undone.")
            self._apply(
                *json.loads(self._one("SELECT reversal FROM actions WHERE id = ?", last[0]))
            )
            self._database.execute("DELETE FROM actions WHERE id = ?", [last[0]])

    def _replace(self, description: str, tag: str, by: str, labels: Mapping[str, int]) -> None:
        gone = [(tag, digest, 0) for digest in self.labels(tag)]
        self._act(
            description, gone + [(by, *pair) for pair in labels.items()], {tag: False, by: True}
        )
        query = "UPDATE actions SET replaced = ?, replacement = ? WHERE id = last_insert_rowid()"
        self._database.execute(query, [tag, by])

    def _act(self, description: str, labels: list[Label], tags: Mapping[str, bool]) -> None:
        before, there = {tag: self.labels(tag) for tag in tags}, set(self.tags())
        old = [(t, d, was) for t, d, label in labels if (was := before[t].get(d, 0)) != label]
        old_tags = {tag: tag in there for tag, wanted in tags.items() if (tag in there) != wanted}
        if old or old_tags:
            self._apply(labels, tags)
            row = description, json.dumps([old, old_tags])
            self._database.execute("INSERT INTO actions (description, reversal) VALUES (?, ?)", row)

    def _apply(self, labels: list[Label], tags: Mapping[str, bool]) -> None:
        run = self._database.executemany
        run("REPLACE INTO labels VALUES (?, ?, ?)", (row for row in labels if row[2]))
        run("DELETE FROM labels WHERE tag = ? AND digest = ?", (r[:2] for r in labels if not r[2]))
        run("REPLACE INTO tags VALUES (?)", ([tag] for tag in tags if tags[tag]))
        run("DELETE FROM tags WHERE name = ?", ([tag] for tag in tags if not tags[tag]))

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

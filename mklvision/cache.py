"""A store of bytes by key, shared by threads and processes, that may be deleted at any time.

Past its size limit it drops the entries that were written first. A cache that cannot be used, being
damaged or on a full disk, costs time and never a run.
"""

import hashlib
import logging
import os
import sqlite3
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import platformdirs

from mklvision.errors import MklvisionError

logger = logging.getLogger(__name__)


def cache_folder() -> Path:
    moved = os.environ.get("MKLVISION_CACHE")
    return Path(moved).expanduser() if moved else platformdirs.user_cache_path("mklvision", False)


def key_of(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


class Cache:
    def __init__(self) -> None:
        limit = os.environ.get("MKLVISION_CACHE_GB") or "10"
        try:
            self._limit = float(limit) * 1e9
        except ValueError:
            raise MklvisionError(
                f"MKLVISION_CACHE_GB is {limit!r}. Set it to a number of gigabytes, such as 10."
            ) from None
        self._path = cache_folder() / "views.sqlite"
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path, timeout=60, check_same_thread=False)
            self._database.executescript(
                "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS entries (key TEXT NOT NULL UNIQUE, value BLOB NOT NULL)"
            )
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        """Return the entries that are there."""
        keys = list(keys)
        marks = ",".join("?" * len(keys))
        return dict(self._run(f"SELECT key, value FROM entries WHERE key IN ({marks})", keys))

    def keys(self, prefix: str) -> list[str]:
        """Return the keys that start with `prefix`, newest first."""
        query = "SELECT key FROM entries WHERE key >= ? AND key < ? ORDER BY rowid DESC"
        return [key for (key,) in self._run(query, [prefix, prefix + "~"])]

    def put(self, entries: Mapping[str, bytes]) -> None:
        marks = ",".join(["(?, ?)"] * len(entries))
        self._run(f"REPLACE INTO entries VALUES {marks}", [x for e in entries.items() for x in e])
        while self._size() > self._limit and self._run("SELECT 1 FROM entries LIMIT 1"):
            self._run(
                "DELETE FROM entries WHERE rowid < (SELECT min(rowid) + ? FROM entries)",
                [2 * len(entries)],
            )

    def delete(self, key: str) -> None:
        self._run("DELETE FROM entries WHERE key = ?", [key])

    def close(self) -> None:
        with self._lock:
            if self._database is not None:
                self._database.close()
                self._database = None

    def _size(self) -> int:
        query = (
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        return sum(size for (size,) in self._run(query))

    def _run(self, query: str, values: Iterable[Any] = ()) -> list[Any]:
        with self._lock:
            if self._database is None:
                return []
            try:
                with self._database:
                    return self._database.execute(query, tuple(values)).fetchall()
            except sqlite3.Error as error:
                self._give_up(error)
                return []

    def _give_up(self, error: Exception) -> None:
        logger.warning(
            f"Going on without the cache {self._path}: {error}. "
            "Delete it, or set MKLVISION_CACHE to another folder."
        )
        if self._database is not None:
            self._database.close()
            self._database = None

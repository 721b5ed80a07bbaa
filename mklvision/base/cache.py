"""A store of bytes by key, shared by threads and processes, that may be deleted at any time.

Past its size limit it drops the entries that were written first. Every entry ends in a checksum. A
cache that is damaged, or on a full disk, costs time, and never a run or a wrong result.
"""

import hashlib
import logging
import os
import sqlite3
import threading
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from mklvision.base.errors import MklvisionError

logger = logging.getLogger(__name__)

_SCHEMA = """
PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS entries (key TEXT NOT NULL UNIQUE, value BLOB NOT NULL)
"""
_NOT_DAMAGE = tuple(
    f"SQLITE_{name}"
    for name in ("BUSY", "LOCKED", "FULL", "IOERR", "READONLY", "CANTOPEN", "PERM", "TOOBIG")
)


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
        self._may_renew = True
        self._open()

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        """Return the entries that are there, and whole."""
        if not (keys := list(keys)):
            return {}
        marks = ",".join("?" * len(keys))
        query = f"SELECT key, CAST(value AS BLOB) FROM entries WHERE key IN ({marks})"
        found = ((key, value[:-4], value[-4:]) for key, value in self._run(query, keys) if value)
        return {key: value for key, value, seal in found if seal == _seal(str(key), value)}

    def keys(self, prefix: str) -> list[str]:
        """Return the keys that start with `prefix`, newest first."""
        query = "SELECT key FROM entries WHERE key >= ? AND key < ? ORDER BY rowid DESC"
        return [str(key) for (key,) in self._run(query, [prefix, prefix + "~"])]

    def put(self, entries: Mapping[str, bytes]) -> None:
        if not entries:
            return
        marks = ",".join(["(?, ?)"] * len(entries))
        sealed = [x for key, value in entries.items() for x in (key, value + _seal(key, value))]
        self._run(f"REPLACE INTO entries VALUES {marks}", sealed)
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
            except (sqlite3.Error, UnicodeDecodeError) as error:
                self._recover(error)
                return []

    def _open(self) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path, timeout=60, check_same_thread=False)
            self._database.executescript(_SCHEMA)
        except (OSError, sqlite3.Error, UnicodeDecodeError) as error:
            self._recover(error)

    def _recover(self, error: Exception) -> None:
        """Begin a damaged cache anew. If the disk or a lock is at fault, do without it."""
        if self._database is not None:
            self._database.close()
            self._database = None
        outside = isinstance(error, OSError) or getattr(error, "sqlite_errorname", "").startswith(
            _NOT_DAMAGE
        )
        if self._may_renew and not outside:
            self._may_renew = False
            with suppress(OSError):
                for ending in ("-wal", "-shm", ""):
                    Path(f"{self._path}{ending}").unlink(missing_ok=True)
                logger.warning(f"The cache {self._path} was damaged, and begins anew.")
                self._open()
                return
        logger.warning(
            f"Going on without the cache {self._path}: {error}. "
            "Check the disk, or set MKLVISION_CACHE to another folder."
        )


def _seal(key: str, value: bytes) -> bytes:
    return zlib.crc32(value, zlib.crc32(key.encode())).to_bytes(4)

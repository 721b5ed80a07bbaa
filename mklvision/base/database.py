"""SQLite files that hold a user's data, for use by several threads and processes."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from mklvision.base.errors import MklvisionError
from mklvision.base.files import data_folder


class RecordsUnavailable(MklvisionError):
    """A file with the user's data cannot be read or written."""


class Database:
    """A file in the data folder. Until something is written, a user who has none gets no file.

    Args:
        name: The file's name.
        version: The format version that the caller reads and writes.
        upgrade: Brings a new or older file to that version. It runs in a transaction.
        durable: Whether each change must survive a loss of power, which makes writing slower.
    """

    def __init__(
        self, name: str, version: int, upgrade: Callable[[Database], None], durable: bool
    ) -> None:
        self.path, self._lock = data_folder() / name, threading.RLock()
        self._connection: sqlite3.Connection
        self._version, self._upgrade, self._durable = version, upgrade, durable
        with self._guarded():
            self.is_stored = self.path.exists() and os.access(self.path.parent, os.W_OK)
            self._open()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def store(self) -> None:
        """Make sure that the file exists, and may be written."""
        with self._guarded():
            if not self.is_stored and not self._connection.in_transaction:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                copy, self.is_stored = self._connection, True
                try:
                    self._open()
                except BaseException:
                    self._connection, self.is_stored = copy, False
                    raise
                copy.close()

    def read(self, query: str, *values: object) -> list[Any]:
        with self._guarded():
            return self._connection.execute(query, values).fetchall()

    def write(self, query: str, rows: Iterable[Sequence[object]] = ((),)) -> None:
        """Run a statement once for each of `rows`."""
        if rows := list(rows):
            with self.transaction():
                self._connection.executemany(query, rows)

    def create_tables(self, schema: str) -> None:
        for statement in schema.split(";"):  # `executescript` would commit the open transaction
            self.read(statement)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the block's changes together, or with those of the transaction around it."""
        with self._lock:
            self.store()
            if self._connection.in_transaction:
                yield
                return
            with self._guarded(sqlite3.Error), self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                yield

    def _open(self) -> None:
        address = self.path.absolute().as_uri()
        self._connection = connection = _connect(address if self.is_stored else ":memory:")
        if not self.is_stored and self.path.exists():
            # In a read-only folder, SQLite cannot make the files that it needs even for reading.
            with closing(_connect(f"{address}?immutable=1")) as stored:
                stored.backup(connection)
        if (found := self.read("PRAGMA user_version")[0][0]) > self._version:
            raise MklvisionError(f"{self.path} was made by a newer mklvision. Upgrade mklvision.")
        if found < self._version:
            if self.is_stored:
                from filelock import FileLock  # slow to import

                with FileLock(f"{self.path}.lock"):  # SQLite does not wait to change the mode
                    connection.execute("PRAGMA journal_mode = WAL")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                if self.read("PRAGMA user_version")[0][0] < self._version:  # or a rival came first
                    self._upgrade(self)
                    connection.execute(f"PRAGMA user_version = {self._version}")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute(f"PRAGMA synchronous = {'FULL' if self._durable else 'NORMAL'}")

    @contextmanager
    def _guarded(self, *kinds: type[Exception]) -> Iterator[None]:
        errors = kinds or (sqlite3.Error, OSError)
        with self._lock:
            try:
                yield
            except errors as error:
                raise RecordsUnavailable(
                    f"{self.path} cannot be used: {getattr(error, 'strerror', None) or error}. "
                    "Check the disk, or set MKLVISION_DATA to a folder that you may write."
                ) from error


def _connect(address: str) -> sqlite3.Connection:
    return sqlite3.connect(
        address, timeout=60, check_same_thread=False, uri=True, isolation_level=None
    )

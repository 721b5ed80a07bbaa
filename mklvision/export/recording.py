"""Recording the rows that a run writes."""

import hashlib
import logging
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from mklvision.base.records import RecordsUnavailable, open_records, place_key
from mklvision.base.remote import shown
from mklvision.labels.runs import file_checksum
from mklvision.model.annotation import Annotation

logger = logging.getLogger(__name__)

KEPT_RUNS = 20
"""For each output file, and for the standard output of each working folder."""

_BATCH = 1024


def recorded(
    annotations: Iterable[Annotation], destination: Path | None, form: str
) -> Iterator[Annotation]:
    """Pass annotations through, and record them. Without records, tagging still goes on."""
    recorder = _Recorder(destination, form)
    for annotation in annotations:
        recorder.note(annotation)
        yield annotation
    recorder.store(finished=True)


class _Recorder:
    def __init__(self, destination: Path | None, form: str) -> None:
        self._folder, self._form = os.fsencode(Path.cwd()), form
        self._place = place_key(destination) if destination else b"stdout in " + self._folder
        self._content, self._size = hashlib.sha256(self._folder + form.encode()), 0
        self._rows: list[tuple[object, ...]] = []
        self._run: int | None = None
        self._failed = False

    def note(self, a: Annotation) -> None:
        if a.path is None or a.error is not None or self._failed:
            return
        path = shown(a.path).encode(errors="backslashreplace").decode()
        said = [(t, a.probabilities[t], d) for t, d in a.decisions.items() if d != "no"]
        # A picture with no such row gets an empty one, for tags that the owner adds to it.
        self._rows += [(path, *row, a.digest) for row in said or [("", 0.0, "no")]]
        self._content.update(repr((path, said, a.digest)).encode())
        self._size += len(said)
        if len(self._rows) >= _BATCH:
            self.store(finished=False)

    def store(self, finished: bool) -> None:
        if self._failed:
            return
        try:
            with open_records(writing=True) as records, records:
                if self._run is None:
                    query = "INSERT INTO runs (destination, folder, form) VALUES (?, ?, ?)"
                    self._run = records.execute(
                        query, [self._place, self._folder, self._form]
                    ).lastrowid
                rows = ((self._run, *row) for row in self._rows)
                records.executemany("REPLACE INTO written VALUES (?, ?, ?, ?, ?, ?)", rows)
                if finished:
                    self._finish(records)
        except RecordsUnavailable as error:
            self._failed = True
            logger.warning(f"{error} Until then, rows that you delete cannot be learned from.")
        self._rows.clear()

    def _finish(self, records: sqlite3.Connection) -> None:
        place, content = self._place, self._content.hexdigest()
        records.execute("DELETE FROM runs WHERE destination = ? AND content = ?", [place, content])
        records.execute(
            "UPDATE runs SET size = ?, content = ? WHERE id = ?", [self._size, content, self._run]
        )
        records.execute(
            "DELETE FROM runs WHERE id IN "
            "(SELECT id FROM runs WHERE destination = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
            [place, KEPT_RUNS],
        )


def seal(path: Path) -> None:
    """Note what the file that the last run wrote looks like."""
    with suppress(RecordsUnavailable), open_records() as records, records:
        records.execute(
            "UPDATE runs SET checksum = ? "
            "WHERE id = (SELECT max(id) FROM runs WHERE destination = ?)",
            [file_checksum(path) if path.is_file() else None, place_key(path)],
        )

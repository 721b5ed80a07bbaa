"""Recording the rows that a run writes, so that --checked can tell which were deleted."""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from mklvision.base.database import Database, RecordsUnavailable
from mklvision.base.records import open_records, place_key
from mklvision.base.remote import shown
from mklvision.model.annotation import Annotation

logger = logging.getLogger(__name__)

KEPT_RUNS = 20
"""For each output file, and for the standard output of each working folder."""

_BATCH = 1024


def recorded(
    annotations: Iterable[tuple[Annotation, int]], destination: Path | None, form: str
) -> Iterator[tuple[Annotation, int]]:
    """Pass annotations through, and record them. Without records, tagging still goes on."""
    recorder = _Recorder(destination, form)
    for annotation, version in annotations:
        recorder.note(annotation)
        yield annotation, version
    recorder.store(finished=True)


def seal(path: Path, checksum: str) -> None:
    """Note the checksum of the file that the last run writes to `path`."""
    with suppress(RecordsUnavailable), closing(open_records()) as records:
        query = (
            "UPDATE runs SET checksum = ? WHERE id = "
            "(SELECT max(id) FROM runs WHERE destination = ? AND size NOT NULL)"
        )
        records.write(query, [(checksum, place_key(path))])


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
            with closing(open_records()) as records, records.transaction():
                if self._run is None:
                    query = (
                        "INSERT INTO runs (destination, folder, form) VALUES (?, ?, ?) RETURNING id"
                    )
                    ((self._run,),) = records.read(query, self._place, self._folder, self._form)
                rows = ((self._run, *row) for row in self._rows)
                records.write("REPLACE INTO written VALUES (?, ?, ?, ?, ?, ?)", rows)
                if finished:
                    self._finish(records)
        except RecordsUnavailable as error:
            self._failed = True
            logger.warning(f"{error} Until then, --checked cannot see the rows that you delete.")
        self._rows.clear()

    def _finish(self, records: Database) -> None:
        place, content = self._place, self._content.hexdigest()
        same, run = "destination = ? AND content = ?", self._run
        # The same run again replaces its record, and until then the file is still that one's.
        ((checksum,),) = records.read(
            f"SELECT max(checksum) FROM runs WHERE {same}", place, content
        )
        records.write(f"DELETE FROM runs WHERE {same}", [(place, content)])
        records.write(
            "UPDATE runs SET size = ?, content = ?, checksum = ? WHERE id = ?",
            [(self._size, content, checksum, run)],
        )
        records.write(
            "DELETE FROM runs WHERE id IN "
            "(SELECT id FROM runs WHERE destination = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
            [(place, KEPT_RUNS)],
        )

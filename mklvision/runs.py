"""The record of the rows that each run wrote. It shows later what the file's owner has changed."""

import hashlib
import logging
import os
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mklvision.records import RecordsUnavailable, open_records, place_key
from mklvision.remote import shown

if TYPE_CHECKING:
    from mklvision.tagger.annotation import Annotation

logger = logging.getLogger(__name__)

BY_TAG, BY_PICTURE = "tags", "pictures"
KEPT_RUNS = 20
"""For each output file, and for the standard output of each working folder."""

_ROUNDING = 0.0051  # a spreadsheet may save a probability with two decimals
_BATCH = 1024


class Written(NamedTuple):
    probability: float
    decision: str


class Run(NamedTuple):
    folder: Path
    """Relative paths start here."""
    rows: dict[tuple[str, str], Written]
    """The yes and review rows, by (path, tag)."""
    digests: dict[str, str]
    """By path."""
    verdicts: dict[tuple[str, str], int]
    """The corrections of its pictures that are on record, by (path, tag)."""


def recorded(
    annotations: Iterable["Annotation"], destination: Path | None, form: str
) -> Iterator["Annotation"]:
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

    def note(self, a: "Annotation") -> None:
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
            [_checksum(path) if path.is_file() else None, place_key(path)],
        )


def was_written_to(path: Path) -> bool:
    return _has_run("destination", place_key(path))


def is_as_written(path: Path) -> bool:
    """Tell whether a file is a run's output, unchanged."""
    return _has_run("checksum", _checksum(path))


def _has_run(column: str, value: object) -> bool:
    with suppress(RecordsUnavailable), open_records() as records:
        return bool(records.execute(f"SELECT 1 FROM runs WHERE {column} = ?", [value]).fetchone())
    return False


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def find_run(file: Path, form: str, rows: Mapping[tuple[str, str], float | None]) -> Run | None:
    """Return the run that a file came from, though it was edited, renamed or converted.

    `rows` holds the probability of each (path, tag) in the file, if it has one.
    """
    with open_records() as records:
        query = "SELECT id, destination, folder, size FROM runs WHERE form = ? AND size NOT NULL"
        runs = {run: details for run, *details in records.execute(query, [form])}
        votes, exact = Counter[int](), Counter[int]()
        for path in {path for path, _ in rows}:
            query = "SELECT run, tag, probability FROM written WHERE path = ?"
            for run, tag, probability in records.execute(query, [path]):
                given = rows.get((path, tag), -1.0)
                if run in runs and (given is None or abs(given - probability) < _ROUNDING):
                    votes[run] += 1
                    exact[run] += given is not None and abs(given - probability) < 1e-6
        here = place_key(file)
        if not votes:  # every row may have been changed or deleted
            votes.update({run: 0 for run in runs if runs[run][0] == here and runs[run][2] <= 20})
        if not votes:
            return None

        def fit(run: int) -> tuple[int, ...]:
            """Of two runs that both have the file's rows, the smaller assumes fewer removals."""
            destination, _, size = runs[run]
            return (
                votes[run],
                exact[run],
                destination == here,
                0 if destination == here else -size,
                run,
            )

        best = max(votes, key=fit)
        found = Run(Path(os.fsdecode(runs[best][1])), {}, {}, {})
        query = "SELECT path, tag, probability, decision, digest FROM written WHERE run = ?"
        for path, tag, probability, decision, digest in records.execute(query, [best]):
            found.digests[path] = digest
            if decision != "no":
                found.rows[path, tag] = Written(probability, decision)
        query = (
            "SELECT path, v.tag, label FROM written JOIN verdicts v USING (digest) WHERE run = ?"
        )
        found.verdicts.update({(p, tag): label for p, tag, label in records.execute(query, [best])})
        return found

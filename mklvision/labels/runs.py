"""The record of the rows that each run wrote. It shows later what the file's owner has changed."""

import hashlib
import os
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mklvision.base.records import RecordsUnavailable, open_records, place_key

BY_TAG, BY_PICTURE = "tags", "pictures"

_ROUNDING = 0.0051  # a spreadsheet may save a probability with two decimals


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


def was_written_to(path: Path) -> bool:
    return _has_run("destination", place_key(path))


def is_as_written(path: Path) -> bool:
    """Tell whether a file is a run's output, unchanged."""
    return _has_run("checksum", file_checksum(path))


def _has_run(column: str, value: object) -> bool:
    with suppress(RecordsUnavailable), open_records() as records:
        return bool(records.execute(f"SELECT 1 FROM runs WHERE {column} = ?", [value]).fetchone())
    return False


def file_checksum(path: Path) -> str:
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

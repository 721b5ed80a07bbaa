"""What the records say about the rows that recent runs wrote.

A file's `written` cells show its edits. The records serve only where those cannot: for rows that
are gone, under --checked, and for files without that column.
"""

import os
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mklvision.base.database import Database
from mklvision.base.errors import MklvisionError
from mklvision.base.records import place_key
from mklvision.labels.formats.own.rows import Row
from mklvision.labels.formats.own.written import Decision, Written, name_checksum
from mklvision.labels.formats.tables.spreadsheets import is_converted

_ROUNDING = 0.0051  # a spreadsheet may save a probability with two decimals
_FEW = 20  # deleted rows that are never taken for a cut-down file


class Recorded(NamedTuple):
    """A yes or review row. A picture that had none has one with no tag."""

    run: int
    path: str
    tag: str
    probability: float
    word: str
    digest: str


class Runs:
    """The finished runs of one form, as they bear on one file."""

    def __init__(self, records: Database, file: Path, form: str) -> None:
        self._records, self._file = records, file
        query = "SELECT id, destination, folder, size FROM runs WHERE form = ? AND size NOT NULL"
        found = records.read(query, form)
        self._folders = {run: Path(os.fsdecode(folder)) for run, _, folder, _ in found}
        self._sizes = {run: size for run, _, _, size in found}
        self.here = {run for run, destination, *_ in found if destination == place_key(file)}
        """The runs that wrote to this very file."""
        self._select = cache(self._read)

    def places(self, digest: str) -> list[Path]:
        """Return where the runs saw a picture."""
        rows = self._select("digest", digest)
        return list(dict.fromkeys(self._folders[row.run] / row.path for row in rows))

    def restore_row(self, row: Row) -> Written | None:
        """Return the lost `written` cell of a row for one tag. In doubt, the row is unedited."""
        known = self._select("path", row.path)
        fitting = [old for old in known if _is_near(row.probability, old.probability, _ROUNDING)]
        same = [old for old in fitting if is_converted(row.tag, old.tag)] or [
            old for old in fitting if _is_near(row.probability or -1, old.probability, 1e-6)
        ]
        if old := next((old for old in same if old.word == row.word), next(iter(same), None)):
            tag, word = old.tag, old.word
        elif known and 0 <= (row.probability or -1) < 0.5 and row.tag not in {o.tag for o in known}:
            old, tag, word = known[0], row.tag, "no"  # the noes of --all are not recorded
        else:
            return None
        # In JSON Lines, writing "person" is a way to confirm.
        by = "person" if row.by == "person" and self._file.suffix.lower() != ".jsonl" else "model"
        return Written({tag: Decision(word, by)}, old.digest, name_checksum(row.path), None)

    def restore_lists(self, path: str, tags: Collection[str]) -> Written | None:
        """Return the lost `written` cell of a picture's row, whose yeses are now `tags`."""
        runs: dict[int, list[Recorded]] = {}
        for old in self._select("path", path):
            runs.setdefault(old.run, []).append(old)

        def fit(run: int) -> tuple[int, ...]:
            return (
                {old.tag for old in runs[run] if old.word == "yes"} == set(tags),
                run in self.here,
                run,
            )

        if not runs:
            return None
        rows = runs[max(runs, key=fit)]
        decisions = {old.tag: Decision(old.word) for old in rows if old.tag}
        return Written(decisions, rows[0].digest, name_checksum(path), None)

    def deleted(self, rows: Sequence[Row], however_many: bool) -> list[Recorded] | None:
        """Return the rows that are gone from the runs that `rows` came from; None with no run."""
        present = {
            (row.written.digest, tag): (word, row.probability)
            for row in rows
            if row.written
            for tag, (word, _) in row.written.decisions.items()
            if word != "no"
        }
        members: dict[int, set[tuple[str, str]]] = {}
        for digest in {digest for digest, _ in present}:
            for old in self._select("digest", digest):
                word, probability = present.get(key := (digest, old.tag), ("", None))
                if word == old.word and _is_near(probability, old.probability, _ROUNDING):
                    members.setdefault(old.run, set()).add(key)
        chosen, left = list[int](), set[tuple[str, str]]().union(*members.values())

        def fit(run: int) -> tuple[int, ...]:
            """Of two runs that both have the file's rows, the smaller assumes fewer deletions."""
            here = run in self.here
            return len(members[run] & left), here, 0 if here else -self._sizes[run], run

        while left:  # several outputs may have been pasted together
            chosen.append(max(members, key=fit))
            left -= members[chosen[-1]]
        if not (chosen := chosen or ([] if present else sorted(self.here)[-1:])):
            return None
        written = [old for run in chosen for old in self._read("run", run) if old.tag]
        gone = [old for old in written if (old.digest, old.tag) not in present]
        if len(gone) > max(_FEW, len(written) / 2) and not however_many:
            raise MklvisionError(
                f"{self._file} lacks {len(gone)} of the {len(written)} tags that were written to "
                "it. Use --absent no if they were wrong, or --absent unknown if it is only a part."
            )
        return gone

    def _read(self, column: str, value: object) -> list[Recorded]:
        query = f"SELECT * FROM written WHERE {column} = ? ORDER BY run DESC"
        rows = self._records.read(query, value) if self._sizes else ()
        return [Recorded(*row) for row in rows if row[0] in self._sizes]


def _is_near(probability: float | None, written: float, tolerance: float) -> bool:
    return probability is None or abs(probability - written) < tolerance

"""The one history of people's answers. It only grows: an undone action stays in it, marked.

It is one SQLite file for each user. See docs/formats.md.
"""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

from mklvision.base.database import Database, RecordsUnavailable
from mklvision.base.errors import MklvisionError
from mklvision.base.records import place_key
from mklvision.labels.answers import UNDATED, Answer, Batch
from mklvision.labels.known_files import FILES_SCHEMA, KnownFiles
from mklvision.labels.migration import earlier_answers

FORMAT_VERSION = 1

_SCHEMA = """
CREATE TABLE actions (
    number INTEGER PRIMARY KEY, time REAL NOT NULL, origin TEXT NOT NULL, description TEXT NOT NULL,
    source BLOB, replaced TEXT, replacement TEXT, undone INTEGER NOT NULL DEFAULT 0,
    changed REAL NOT NULL DEFAULT 0, revision INTEGER NOT NULL);
CREATE INDEX actions_by_revision ON actions (revision);
CREATE TABLE answers (
    picture TEXT, action INTEGER REFERENCES actions, tag TEXT, label INTEGER NOT NULL,
    time REAL NOT NULL, mark TEXT NOT NULL, selective INTEGER NOT NULL,
    PRIMARY KEY (picture, action, tag)) WITHOUT ROWID;
CREATE INDEX answers_by_action ON answers (action);
CREATE TABLE examples (
    source BLOB, picture TEXT, tags TEXT NOT NULL, PRIMARY KEY (source, picture)) WITHOUT ROWID;
CREATE INDEX examples_by_picture ON examples (picture)
"""
_ANYTHING = "SELECT 1 FROM actions UNION ALL SELECT 1 FROM files LIMIT 1"
_ANSWERS = (
    "SELECT picture, tag, label, answers.time, mark, selective, action, undone, changed "
    "FROM answers JOIN actions ON action = number"
)


class Action(NamedTuple):
    """One step in the history, such as a batch in the app or the import of a file."""

    number: int
    time: float
    """When it was recorded, in seconds since 1970; 0 if that is not known."""
    origin: str
    description: str
    source: Path | None
    undone: bool
    answers: int
    """How many it holds."""


class History:
    """People's answers on this machine. Threads and processes may share it.

    Every change is on the disk when its method returns. Close it after use, or use it in `with`.
    """

    def __init__(self) -> None:
        self.database = Database("answers.sqlite", FORMAT_VERSION, self._create, durable=True)
        self.files = KnownFiles(self.database)
        if not self.database.is_stored and self.database.read(_ANYTHING):
            with suppress(RecordsUnavailable):  # or the older formats are read anew each time
                self.database.store()

    def close(self) -> None:
        self.files.close()
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def answers(self, digest: str, path: Path | None = None) -> list[Answer]:
        """Return all that was said about a picture, in the order of recording. See `resolve`.

        Args:
            digest: The hash of its content.
            path: Where it is now. That finds its answers after it was rotated or saved again.
        """
        try:
            is_known = path is None or self.files.follow(digest, path)
        except RecordsUnavailable:
            is_known = True
        versions = self.files.versions(digest)
        query = f"{_ANSWERS} WHERE picture IN ({','.join('?' * len(versions))})"
        # Within an action, forgetting comes first: a tag may be renamed to another letter case.
        rows = self.database.read(f"{query} ORDER BY action, label != 0", *versions)
        if rows and path is not None and not is_known:
            with suppress(RecordsUnavailable):
                self.files.remember({digest: path})
        return [Answer(*row) for row in rows]

    def answered(self, since: int = 0) -> set[str]:
        """Return all hashes of the pictures whose answers have changed since a `revision`."""
        query = (
            "SELECT DISTINCT coalesce(b.digest, answers.picture) FROM actions "
            "JOIN answers ON action = number LEFT JOIN versions a ON a.digest = answers.picture "
            "LEFT JOIN versions b ON b.picture = a.picture WHERE revision > ?"
        )
        return {digest for (digest,) in self.database.read(query, since)}

    @property
    def revision(self) -> int:
        """A number that rises with every change."""
        return int(self.database.read("SELECT coalesce(max(revision), 0) FROM actions")[0][0])

    def actions(self, source: Path | None = None) -> list[Action]:
        """Return the actions in order: all, or those that read the file `source`."""
        return self._actions("?1 IS NULL OR source = ?1", source and place_key(source))

    def action(self, number: int) -> Action:
        return self._actions("number = ?", number)[0]

    def _actions(self, condition: str, value: object) -> list[Action]:
        query = (
            "SELECT number, time, origin, description, source, undone, "
            f"(SELECT count(*) FROM answers WHERE action = number) FROM actions WHERE {condition}"
        )
        return [
            Action(n, when, origin, what, source and Path(os.fsdecode(source)), bool(undone), size)
            for n, when, origin, what, source, undone, size in self.database.read(query, value)
        ]

    def answers_of(self, number: int) -> list[Answer]:
        """Return the answers that an action recorded."""
        return [Answer(*row) for row in self.database.read(f"{_ANSWERS} WHERE action = ?", number)]

    def replacements(self) -> list[tuple[int, str, str]]:
        """Return each (action, tag, new name) of renaming and merging, in order."""
        return self.database.read(
            "SELECT number, replaced, replacement FROM actions "
            "WHERE replaced NOT NULL AND NOT undone ORDER BY number"
        )

    def new_in(self, batch: Batch) -> list[Answer]:
        """Return the answers of a batch that the history lacks. Those with no `mark` are new."""
        known, now = cache(self.answers), time.time()

        def is_new(answer: Answer) -> bool:
            same = [
                earlier
                for earlier in known(answer.picture)
                if (earlier.mark, earlier.tag) == (answer.mark, answer.tag)
                and not (earlier.undone and batch.again)
            ]
            last = max(reversed(same), key=lambda earlier: earlier.time, default=None)
            return last is None or (last.label != answer.label and last.time <= answer.time)

        # The clock may have been put back, and a file may be dated in the future.
        now = max(now, self.database.read("SELECT coalesce(max(time), 0) FROM actions")[0][0])
        answers = {(answer.picture, answer.tag): answer for answer in batch.answers}.values()
        return [a._replace(time=min(a.time, now)) for a in answers if not a.mark or is_new(a)]

    def take(self, batch: Batch, into: int | None = None) -> tuple[int, int]:
        """Record what is `new_in` a batch. Return the action's number, or 0, and how many it took.

        Args:
            batch: The answers.
            into: An action to add them to, for an import that arrives in parts.
        """
        if not batch.answers or not self.new_in(batch):
            return into or 0, 0
        with self.database.transaction():
            if not (answers := self.new_in(batch)):  # a rival has just taken them
                return into or 0, 0
            number = into or self._begin(batch, answers)
            self.database.write(
                "REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?, ?)",
                ((a.picture, number, a.tag, a.label, a.time, a.mark, a.selective) for a in answers),
            )
            query = "UPDATE actions SET revision = ? WHERE number = ?"
            self.database.write(query, [(self.revision + 1, number)])
        return number, len(answers)

    def undo(self, number: int | None = None) -> Action:
        """Take back an action, by default the last that stands, and return it."""
        return self._set_undone(number, True)

    def redo(self, number: int | None = None) -> Action:
        """Restore an action, by default the one that was undone last, and return it."""
        return self._set_undone(number, False)

    def _set_undone(self, number: int | None, undone: bool) -> Action:
        with self.database.transaction():
            rows = self.database.read(
                "SELECT number FROM actions WHERE undone != ?1 AND coalesce(?2, number) = number "
                f"ORDER BY {'number' if undone else 'revision'} DESC LIMIT 1",
                undone,
                None if number is None else max(0, min(number, 2**62)),
            )
            if not rows:
                what = "no action" if number is None else f"no action {number}"
                raise MklvisionError(
                    f"There is {what} to {'undo' if undone else 'redo'}. "
                    "`mklvision answers list` shows them all."
                )
            self.database.write(
                "UPDATE actions SET undone = ?, changed = ?, revision = ? WHERE number = ?",
                [(undone, time.time(), self.revision + 1, rows[0][0])],
            )
        return self.action(rows[0][0])

    def _begin(self, batch: Batch, answers: Sequence[Answer]) -> int:
        latest = max(answer.time for answer in answers)
        query = (
            "INSERT INTO actions (time, origin, description, source, replaced, replacement, "
            "revision) VALUES (?, ?, ?, ?, ?, ?, 0) RETURNING number"
        )
        ((number,),) = self.database.read(
            query,
            UNDATED if latest == UNDATED else max(time.time(), latest),
            batch.origin,
            batch.description.encode(errors="backslashreplace").decode(),
            batch.source and place_key(batch.source),
            *(batch.replaced or (None, None)),
        )
        return int(number)

    def _create(self, database: Database) -> None:
        self.database, self.files = database, KnownFiles(database)
        database.create_tables(f"{_SCHEMA};{FILES_SCHEMA}")
        for batches, places in earlier_answers():
            self.files.note(places)
            for batch in batches:
                self.take(batch)


def pending_answers(history: History, batches: Iterable[Batch]) -> dict[str, list[Answer]]:
    """Return, by picture, what recording these batches would add. Reading labels records none."""
    pending: dict[str, list[Answer]] = {}
    for number, batch in enumerate(batches, history.revision + 1):
        for answer in sorted(history.new_in(batch), key=lambda answer: answer.label != 0):
            pending.setdefault(answer.picture, []).append(answer._replace(action=number))
    return pending

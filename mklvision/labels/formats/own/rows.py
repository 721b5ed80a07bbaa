"""The rows of our own output, as an owner and a spreadsheet have left them."""

import csv
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mklvision.base.errors import MklvisionError
from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.labels.formats.own.written import UNFAMILIAR, Written
from mklvision.labels.formats.tables.headers import answer
from mklvision.labels.formats.tables.spreadsheets import is_converted
from mklvision.labels.formats.tables.table import Table

FIGURE = "probability|score"
_VERDICT = "correct|confirmed?|ok|right|verified|verdict"
_KNOWN = (
    f"path|tags?|decision|by|byperson|written|status|review|error|notes?|comments?|{FIGURE}|"
    f"{_VERDICT}|"
)

_WORDS = {
    **dict.fromkeys(("confirmed", "confirm", "ok", "correct", "right", "accepted"), "confirmed"),
    **dict.fromkeys(("rejected", "reject", "wrong", "incorrect", "removed"), "rejected"),
    "review": "review",
}
_DECISIONS: dict[int | None, str] = {YES: "yes", NO: "no", UNKNOWN: "review"}
_BY_A_PERSON = {"yes": "confirmed", "no": "rejected"}
_FEW = 3


@dataclass(slots=True)
class Row:
    """One tag of one picture."""

    number: int
    path: str
    tag: str
    word: str
    """yes, review or no, as a model may have written; confirmed or rejected; or empty."""
    written: Written | None
    """With this row's decision alone; with none if its owner added the tag to a list."""
    probability: float | None = None
    by: str = ""
    typed: bool = False
    """Whether it lacks what all the rows that we wrote have, so that a person has added it."""
    unfamiliar: bool = False


def unread_columns(table: Table) -> list[int]:
    return sorted(set(range(table.width)) - {table.picture, *table.headed(_KNOWN)})


def written_cells(table: Table) -> list[Written | None]:
    """Return each row's, from whatever column: rows may be pasted under an older header."""
    return [
        next(
            filter(None, (Written.parse(c) for c in reversed(cells) if ":" in c or "none" in c)),
            None,
        )
        for _, cells in table.rows
    ]


def tag_rows(table: Table, cells: Sequence[Written | None]) -> Iterator[Row]:
    has_figures = any(map(any, map(table.column, table.headed(FIGURE))))
    all_marked = has_figures or any(cells)
    columns = _columns(table, "tag", FIGURE, "decision", "by", _VERDICT, "note")
    for (number, (path, tag, figure, word, by, verdict, note)), written in zip(
        columns, cells, strict=True
    ):
        if written and not table.headed("tag"):
            tag = next(iter(written.decisions), "")
        word = word and _decision(table, number, word)
        if verdict and word != "no":
            judged = _decision(table, number, verdict)
            word = word if judged == "review" else _BY_A_PERSON.get(judged, judged)
        if tag:
            typed = all_marked and not figure and written is None
            details = _probability(figure), by.casefold(), typed, note.startswith(UNFAMILIAR)
            yield Row(number, path, tag, word, written, *details)


def picture_rows(table: Table, cells: Sequence[Written | None]) -> Iterator[Row]:
    """Yield a row for each tag that is or was in a list. One that was taken out is rejected."""
    lists = {"yes": table.headed("tags"), "review": table.headed("review")}
    for word, columns in lists.items():  # a column that was emptied is as good as deleted
        were = sum(word in (d.word for d in w.decisions.values()) for w in cells if w)
        lists[word] = [c for c in columns if any(table.column(c)) or were <= _FEW]
    rows = zip(_columns(table, "status", "tags", "review"), cells, strict=True)
    for (number, (path, status, tags, review)), written in rows:
        first = "confirmed" if _WORDS.get(status.casefold()) == "confirmed" else "yes"
        listed = dict.fromkeys(split_list(review, table), "review")
        listed |= dict.fromkeys(split_list(tags, table), first)
        if written is None:
            typed = any(cells) and not status
            yield from (Row(number, path, t, w, None, typed=typed) for t, w in listed.items())
            continue
        left = {tag: was for tag, was in written.decisions.items() if tag not in listed}
        for tag, word in listed.items():
            if tag not in written.decisions:
                tag = next((old for old in left if is_converted(tag, old)), tag)
                left.pop(tag, None)
            own = {tag: written.decisions[tag]} if tag in written.decisions else {}
            yield Row(number, path, tag, word, written._replace(decisions=own))
        for tag, was in left.items():
            word = "rejected" if lists.get(was.word) else ""
            yield Row(number, path, tag, word, written._replace(decisions={tag: was}))
        if not listed and not left:
            yield Row(number, path, "", "", written)


def split_list(cell: str, table: Table) -> list[str]:
    if table.path.suffix.lower() == ".jsonl" and cell.startswith("["):
        names = list(map(str, json.loads(cell)))
    else:
        names = next(
            csv.reader([cell.replace("\n", ";")], delimiter=";", skipinitialspace=True), []
        )
    return [name.strip() for name in names if name.strip()]


def _columns(table: Table, *names: str) -> Iterator[tuple[int, list[str]]]:
    found = [table.headed(name) for name in names]
    columns = [table.column(c[0]) if c else [""] * len(table.rows) for c in found]
    for (number, _), *cells in zip(table.rows, table.column(table.picture), *columns, strict=True):
        yield number, cells


def decision_in(word: str) -> str | None:
    """Return yes, no, review, confirmed or rejected for a person's word; None if it is unknown."""
    return _WORDS.get(word.casefold()) or _DECISIONS.get(answer(word))


def unknown_decision(word: str) -> str:
    return f"the decision {word[:40]!r} is not known. Write yes, no, review, confirmed or rejected."


def _decision(table: Table, number: int, word: str) -> str:
    if (decision := decision_in(word)) is None:
        raise MklvisionError(f"{table.path}, row {number}: {unknown_decision(word)}")
    return decision


def _probability(figure: str) -> float | None:
    try:
        return float(figure.rstrip("% ").replace(",", ".")) / (100 if figure.endswith("%") else 1)
    except ValueError:
        return None  # there is none, or a spreadsheet has made something else of it

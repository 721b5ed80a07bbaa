"""The rows of our own output, as an owner and a spreadsheet have left them."""

import csv
import json
from collections.abc import Iterator
from typing import NamedTuple

from mklvision.base.errors import MklvisionError
from mklvision.labels.dataset import NO, UNKNOWN, YES
from mklvision.labels.formats.tables.headers import answer
from mklvision.labels.formats.tables.table import Table

FIGURE = "probability|score"
_VERDICT = "correct|confirmed?|ok|right|verified|verdict"
_KNOWN = f"path|tags?|decision|by|status|review|error|notes?|comments?|{FIGURE}|{_VERDICT}|"

_WORDS = {
    **dict.fromkeys(("confirmed", "confirm", "ok", "correct", "right", "accepted"), "confirmed"),
    **dict.fromkeys(("rejected", "reject", "wrong", "incorrect", "removed"), "rejected"),
    "review": "review",
}
_DECISIONS: dict[int | None, str] = {YES: "yes", NO: "no", UNKNOWN: "review"}
_BY_A_PERSON = {"yes": "confirmed", "no": "rejected"}


class Row(NamedTuple):
    number: int
    path: str
    tag: str
    decision: str
    """yes, review or no, as a model may have written; or confirmed or rejected."""
    probability: float | None = None


def unread_columns(table: Table) -> list[int]:
    return sorted(set(range(table.width)) - {table.picture, *table.headed(_KNOWN)})


def tag_rows(table: Table) -> Iterator[Row]:
    figured, decided = (
        any(map(any, map(table.column, table.headed(n)))) for n in (FIGURE, "decision")
    )
    for number, cells in _columns(table, "tag", FIGURE, "decision", "by", _VERDICT):
        path, tag, figure, word, by, verdict = cells
        if word:
            decision = _decision(table, number, word)
        elif figured and not figure:  # typed in
            decision = "yes"
        else:
            decision = "no" if decided and figure else "review"
        if (figured and not figure) or by.casefold() not in ("", "model"):
            decision = _BY_A_PERSON.get(decision, decision)
        if verdict and decision != "no":
            judged = _decision(table, number, verdict)
            decision = decision if judged == "review" else _BY_A_PERSON.get(judged, judged)
        if tag:
            yield Row(number, path, tag, decision, _probability(figure))


def picture_rows(table: Table) -> Iterator[Row]:
    for number, (path, status, tags, review) in _columns(table, "status", "tags", "review"):
        first = "confirmed" if _WORDS.get(status.casefold()) == "confirmed" else "yes"
        for cell, decision in ((tags, first), (review, "review")):
            if table.path.suffix.lower() == ".jsonl" and cell.startswith("["):
                names = list(map(str, json.loads(cell)))
            else:
                names = next(
                    csv.reader([cell.replace("\n", ";")], delimiter=";", skipinitialspace=True), []
                )
            yield from (Row(number, path, tag.strip(), decision) for tag in names if tag.strip())


def _columns(table: Table, *names: str) -> Iterator[tuple[int, list[str]]]:
    found = [table.headed(name) for name in names]
    columns = [table.column(c[0]) if c else [""] * len(table.rows) for c in found]
    for (number, _), *cells in zip(table.rows, table.column(table.picture), *columns, strict=True):
        yield number, cells


def _decision(table: Table, number: int, word: str) -> str:
    if (decision := _WORDS.get(word.casefold()) or _DECISIONS.get(answer(word))) is None:
        raise MklvisionError(
            f"{table.path}, row {number}: the decision {word[:40]!r} is not known. "
            "Write yes, no, review, confirmed or rejected."
        )
    return decision


def _probability(figure: str) -> float | None:
    try:
        return float(figure.rstrip("% ").replace(",", ".")) / (100 if figure.endswith("%") else 1)
    except ValueError:
        return None  # there is none, or a spreadsheet has made something else of it

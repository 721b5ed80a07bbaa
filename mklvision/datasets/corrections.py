"""Our own output, read back after its owner has corrected it.

A row that stands as it was written is still the model's. What the owner changed is theirs.
"""

import csv
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mklvision.datasets.dataset import NO, UNKNOWN, YES
from mklvision.datasets.findings import BY_MODEL, Findings
from mklvision.datasets.reading import Reading
from mklvision.datasets.tables.headers import answer, plain
from mklvision.datasets.tables.table import Table
from mklvision.errors import MklvisionError
from mklvision.hierarchy import match_tags
from mklvision.runs import BY_PICTURE, BY_TAG, Run, find_run

_FEW = 20  # removed rows that are never taken for a cut-down file
_WORDS = {
    **dict.fromkeys(("confirmed", "confirm", "ok", "correct", "right", "accepted"), "confirmed"),
    **dict.fromkeys(("rejected", "reject", "wrong", "incorrect", "removed"), "rejected"),
    "review": "review",
}
_DECISIONS: dict[int | None, str] = {YES: "yes", NO: "no", UNKNOWN: "review"}


class _Row(NamedTuple):
    number: int
    path: str
    tag: str
    decision: str
    """yes, review or no, as a model may have written; or confirmed or rejected."""
    probability: float | None = None


def read_corrections(table: Table, options: Reading) -> Findings | None:
    headings = set(map(plain, table.header))
    if {"tag", "probability"} <= headings or {"path", "tag", "decision"} <= headings:
        form, rows = BY_TAG, list(_tag_rows(table))
    elif {"path", "status", "tags", "review"} <= headings:
        form, rows = BY_PICTURE, list(_picture_rows(table))
    else:
        return None
    run = find_run(table.path, form, {(row.path, row.tag): row.probability for row in rows})
    if run is None and "probability" not in headings and form == BY_TAG:
        return None  # somebody's own table of yes and no
    findings = Findings(table.path, "mklvision's output", complete=False, corrections=True)
    findings.notices = [f"{table.path}, row {n}: no picture is named." for n in table.nameless]
    if run is not None:
        known = match_tags({row.tag for row in rows}, {tag for _, tag in run.rows})
        rows = [row._replace(tag=known.get(row.tag, row.tag)) for row in rows]
    elif any(row.probability is not None or form == BY_PICTURE for row in rows):
        findings.notices.append(
            f"This machine has no record of writing {table.path}, so deleted rows and a review "
            'changed to yes cannot be seen. Write "confirmed" or "rejected", or use --checked.'
        )
    for row in rows:
        entry = findings.entry(row.path, f"row {row.number}")
        if (label := _label(row, run, options.get("checked", False))) != UNKNOWN:
            entry.say(row.tag, label)
    if run is not None:
        for path, tag in _removed(table, rows, run, form, options):
            findings.entry(path, "a deleted row").say(tag, NO)
        # Corrections of an earlier file were written into this one, and are still the owner's.
        for (path, tag), label in run.verdicts.items():
            entry = findings.entry(path, "an earlier correction")
            if entry.labels.get(tag, BY_MODEL) == BY_MODEL:
                entry.say(tag, label)
    for entry in findings.entries:
        entry.digest = run.digests.get(entry.name, "") if run else ""
        file = (run.folder if run else Path()) / entry.name
        if "images" not in options and os.path.isfile(file):  # noqa: PTH113
            entry.path = file
    return findings


def _label(row: _Row, run: Run | None, checked: bool) -> int:
    written = run.rows.get((row.path, row.tag)) if run else None
    if row.decision in ("confirmed", "rejected"):
        return YES if row.decision == "confirmed" else NO
    if row.decision == "review":
        return BY_MODEL
    if row.decision == "no":
        # A model's no is never the likelier answer; one that a person's no forced is theirs too.
        return NO if checked or written or (row.probability or 0) > 0.5 else UNKNOWN
    if run is None or row.path not in run.digests:
        return YES if checked else BY_MODEL
    return BY_MODEL if written and written.decision == "yes" and not checked else YES


def _removed(
    table: Table, rows: list[_Row], run: Run, form: str, options: Reading
) -> list[tuple[str, str]]:
    """Return the (path, tag) of the rows that the owner deleted."""
    if options.get("absent") == "unknown":
        return []
    present = {(row.path, row.tag) for row in rows}
    gone = [key for key in run.rows if key not in present]
    if form == BY_PICTURE:  # a picture's row that is gone says nothing about its tags
        listed = set(table.column(table.picture))
        gone = [key for key in gone if key[0] in listed]
    if options.get("absent") == "no":
        return gone
    for decision in ("yes", "review"):
        written = {key for key, row in run.rows.items() if row.decision == decision}
        if len(written) > (_FEW if decision == "yes" else 3) and written.isdisjoint(present):
            gone = [key for key in gone if key not in written]  # filtered, not corrected
    if len(gone) > max(_FEW, len(run.rows) / 2):
        raise MklvisionError(
            f"{table.path} lacks {len(gone)} of the {len(run.rows)} tags that were written to it. "
            "Use --absent no if they were wrong, or --absent unknown if this is only a part."
        )
    return gone


def _columns(table: Table, *names: str) -> Iterator[tuple[int, list[str]]]:
    found = [table.headed(name) for name in names]
    columns = [table.column(c[0]) if c else [""] * len(table.rows) for c in found]
    for (number, _), *cells in zip(table.rows, table.column(table.picture), *columns, strict=True):
        yield number, cells


def _tag_rows(table: Table) -> Iterator[_Row]:
    typed_if_empty = any(any(table.column(c)) for c in table.headed("probability"))
    decided = any(any(table.column(c)) for c in table.headed("decision"))
    for number, cells in _columns(table, "tag", "probability", "decision", "by"):
        path, tag, figure, word, by = cells
        where = f"{table.path}, row {number}"
        # A row typed in needs no decision; one whose decision was cleared is a removed tag.
        said = answer(word) if word else YES if not figure else NO if decided else UNKNOWN
        decision = _WORDS.get(word.casefold()) or _DECISIONS.get(said)
        if decision is None:
            raise MklvisionError(
                f"{where}: the decision {word[:40]!r} is not known. "
                "Write yes, no, review, confirmed or rejected."
            )
        try:
            scale = 100 if figure.endswith("%") else 1
            probability = float(figure.rstrip("% ").replace(",", ".")) / scale if figure else None
        except ValueError:
            probability = None  # a spreadsheet has made something else of it
        if (not figure and (typed_if_empty or not word)) or by.casefold() not in ("", "model"):
            decision = {"yes": "confirmed", "no": "rejected"}.get(decision, decision)
        if tag:
            yield _Row(number, path, tag, decision, probability)


def _picture_rows(table: Table) -> Iterator[_Row]:
    for number, (path, status, *cells) in _columns(table, "status", "tags", "review"):
        confirmed = _WORDS.get(status.casefold()) == "confirmed"
        for cell, decision in zip(
            cells, ("confirmed" if confirmed else "yes", "review"), strict=True
        ):
            listed = table.path.suffix.lower() == ".jsonl" and cell.startswith("[")
            tags = (
                json.loads(cell)
                if listed
                else next(csv.reader([cell], delimiter=";", skipinitialspace=True), [])
            )
            yield from (_Row(number, path, tag.strip(), decision) for tag in tags if tag.strip())

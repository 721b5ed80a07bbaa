"""Telling a person's edits from the rows as we wrote them, and from what a spreadsheet did."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.labels.formats.own.rows import Row
from mklvision.labels.formats.own.written import Decision
from mklvision.labels.formats.tables.spreadsheets import is_converted

_LABELS = {"yes": YES, "confirmed": YES, "no": NO, "rejected": NO}
_SKIPPED = 0.1  # of the rows, which a person who answers them all may still leave out
_RENAMED_FROM = 4  # this many rows of a tag, all changed alike, are no corrections of single rows


class Statement(NamedTuple):
    """What one row says about one tag."""

    row: Row
    tag: str
    label: int
    """YES, NO, or UNKNOWN for a review."""
    kind: str
    """An "edit"; "checked" by --checked; or as written, by a "person" or by the "model"."""

    @property
    def model_said(self) -> str:
        """The decision that it answers. A tag that had no row had a no."""
        decisions = self.row.written.decisions if self.row.written else {}
        return decisions[self.tag].word if self.tag in decisions else "no"


def changed_names(rows: Sequence[Row]) -> dict[str, str]:
    """Return our tag for each name that a spreadsheet, or a search and replace, made of one."""
    cells: dict[str, Counter[str]] = {}
    for row in rows:
        for tag in row.written.decisions if row.written else ():
            cells.setdefault(tag, Counter())[row.tag] += 1
    return {
        cell: tag
        for tag, uses in cells.items()
        for cell in uses
        if cell not in cells
        and (is_converted(cell, tag) or uses[cell] == uses.total() >= _RENAMED_FROM)
    }


def read_statements(rows: Sequence[Row], checked: bool) -> Iterator[Statement]:
    """Yield what the rows say. With `checked`, a person has agreed with each yes and no."""
    names = changed_names(rows)
    written = {
        (row.path, tag): was
        for row in rows
        if row.written
        for tag, was in row.written.decisions.items()
    }

    def tag_of(row: Row) -> str:
        own = next(iter(row.written.decisions), None) if row.written else None
        return own if own and is_converted(row.tag, own) else names.get(row.tag, row.tag)

    present = {(row.path, tag_of(row)) for row in rows}
    for row in rows:
        if not (tag := tag_of(row)):
            continue
        if row.written is None:
            yield _unmarked(row, tag, checked)
        elif tag in row.written.decisions:
            yield _compared(row, tag, row.written.decisions[tag], checked)
        else:  # its owner has typed this tag, over another or into a list
            replaced = row.written.decisions.items()
            gone = [t for t, was in replaced if was.word != "no" and (row.path, t) not in present]
            if (row.path, tag) in written and not gone:  # the cells were sorted apart
                yield _compared(row, tag, written[row.path, tag], checked)
                continue
            yield from (Statement(row, old, NO, "edit") for old in gone)
            if row.word == "rejected" or (row.word == "no" and gone):
                yield Statement(row, tag, NO, "edit")
            elif row.word in ("yes", "confirmed") or any(was.word != "no" for _, was in replaced):
                yield Statement(row, tag, YES, "edit")


def selective_decisions(statements: Iterable[Statement]) -> set[str]:
    """Return the model's decisions to which the answers are `selective`.

    People who check the yeses mark the wrong ones, and leave the right ones alone. So those answers
    are a sample only if nearly all yeses have one. Those to reviews are if both kinds occur.
    """
    labels: dict[str, list[int]] = {"yes": [], "review": [], "no": []}
    for statement in statements:
        # An unfamiliar picture's no has a row without --all, so it does not stand for the noes.
        is_stray = statement.row.unfamiliar and statement.model_said == "no"
        if statement.kind != "person" and not is_stray:
            labels[statement.model_said].append(statement.label * (statement.kind != "model"))
    fair = {word for word, own in labels.items() if own.count(UNKNOWN) <= _SKIPPED * len(own)}
    fair -= set() if NO in labels["no"] else {"no"}  # the noes have rows only with --all
    return set(labels) - fair - ({"review"} if {YES, NO} <= set(labels["review"]) else set())


def _compared(row: Row, tag: str, was: Decision, checked: bool) -> Statement:
    word = row.word or was.word
    if not row.word and checked and word == "review":  # it was left in, and there are no decisions
        return Statement(row, tag, YES, "checked")
    if (label := _LABELS.get(word, UNKNOWN)) == UNKNOWN:
        return Statement(row, tag, UNKNOWN, "model")
    if word != was.word or (was.by == "model" and row.by not in ("", "model")):
        return Statement(row, tag, label, "edit")
    return Statement(row, tag, label, "checked" if checked and was.by == "model" else was.by)


def _unmarked(row: Row, tag: str, checked: bool) -> Statement:
    """Without its `written` cell, only what no model writes is known to be a person's."""
    probability = 1.0 if row.probability is None else row.probability
    label = _LABELS.get(row.word, UNKNOWN) if row.word else YES if probability > 0.5 else UNKNOWN
    if label != UNKNOWN and row.by == "person" and row.word in ("yes", "no") and not row.typed:
        return Statement(row, tag, label, "person")
    unlikely_no = row.word == "no" and row.probability is not None and probability > 0.5
    if label != UNKNOWN and (row.typed or row.word in ("confirmed", "rejected") or unlikely_no):
        return Statement(row, tag, label, "edit")
    return Statement(row, tag, label, "checked" if checked and label != UNKNOWN else "model")

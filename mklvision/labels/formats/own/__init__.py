"""Our own output, read back after its owner has corrected it.

A row that stands as it was written is still the model's. Only a deliberate edit is an answer: a
row, a cell or a column that is missing is none.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from mklvision.base.errors import MklvisionError
from mklvision.base.records import open_records
from mklvision.base.wording import counted
from mklvision.labels.answers import NO
from mklvision.labels.formats.own.edits import Statement, changed_names, read_statements
from mklvision.labels.formats.own.rows import (
    FIGURE,
    Row,
    picture_rows,
    split_list,
    tag_rows,
    unread_columns,
    written_cells,
)
from mklvision.labels.formats.own.runs import Runs
from mklvision.labels.formats.own.taking import take_statements
from mklvision.labels.formats.own.written import (
    BY_PICTURE,
    BY_TAG,
    COLUMNS,
    Decision,
    Written,
    name_checksum,
)
from mklvision.labels.formats.tables.headers import plain
from mklvision.labels.formats.tables.table import Table
from mklvision.labels.history import History
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import ParsedLabels

OWN_OUTPUT = "mklvision's output"

_OUR_HEADINGS = {"path", "tag", "tags", "status", "review", "decision", "by", "note"}


def read_own_output(table: Table, options: ReadOptions) -> ParsedLabels | None:
    cells = written_cells(table)
    table = table if table.header else _with_our_header(table, cells)
    headings = set(map(plain, table.header))
    listing = "tag" not in headings and bool(headings & {"tags", "review", "status"})
    if not any(cells) and not headings & {"tag", "tags"}:
        return None
    parsed = ParsedLabels(table.path, OWN_OUTPUT, complete=False, located=True, answers_only=True)
    with closing(open_records()) as records:
        runs = Runs(records, table.path, BY_PICTURE if listing else BY_TAG)
        rows = _read_rows(table, cells, listing, runs, parsed.notices)
        if rows is None:
            return None
        statements = list(read_statements(rows, options.get("checked", False)))
        if options.get("checked") and not listing and options.get("absent") != "unknown":
            statements += _deletions(rows, runs, options.get("absent") == "no", parsed)
        with History() as history:
            take_statements(parsed, rows, statements, runs, history, options.get("images"))
    return parsed


def _with_our_header(table: Table, cells: Sequence[Written | None]) -> Table:
    """Return a table whose header was deleted with it again, if its columns are in our order."""
    if table.picture == 0 and table.width >= 4:
        if all(re.fullmatch(r"([01]([.,]\d+)?)?", cell) for cell in table.column(2)) and (
            any(cells) or {"yes", "review"} & set(table.column(3))
        ):
            return replace(table, header=list(COLUMNS[BY_TAG]))
        if any(cells) and table.width == len(COLUMNS[BY_PICTURE]):
            return replace(table, header=list(COLUMNS[BY_PICTURE]))
    if any(cells):
        raise MklvisionError(f"{table.path} has lost its header. Put it back as the first row.")
    return table


def _read_rows(
    table: Table, cells: list[Written | None], listing: bool, runs: Runs, notices: list[str]
) -> list[Row] | None:
    """Return the rows, each with its `written` cell if it can be had; None if they are not ours."""
    headings, paths, marked = set(map(plain, table.header)), table.column(table.picture), any(cells)
    telling = {"status", "review"} <= headings if listing else bool(table.headed(FIGURE))
    # With its telling columns deleted, a file is known as ours by its place or by its rows.
    is_ours = marked or telling or (headings <= _OUR_HEADINGS and bool(runs.here))
    if not is_ours and (listing or "decision" not in headings):
        return None
    if table.headed("score") and not table.headed("probability|decision") and not marked:
        return None  # another tool's scores
    astray = [i for i, w in enumerate(cells) if w and w.name != name_checksum(paths[i])]
    for i in range(len(cells)) if len(astray) > max(2, len(cells) / 10) else astray:  # sorted apart
        cells[i] = None
    if listing:
        lists = map(table.column, table.headed("tags")[:1])
        for i, cell in enumerate(next(lists, [""] * len(cells))):
            cells[i] = cells[i] or runs.restore_lists(paths[i], split_list(cell, table))
        rows = list(picture_rows(table, cells))
    else:
        rows = list(tag_rows(table, cells))
        for row in rows:
            if row.written is None and not row.typed:
                row.written = runs.restore_row(row)
        words = {row.word for row in rows}
        if not (is_ours or "by" in headings or "review" in words or any(r.written for r in rows)):
            return None  # somebody's own table of yes and no

    notices += [f"{table.path}, row {n}: no picture is named." for n in table.nameless]
    if unread := unread_columns(table):
        notices.append(f"{table.path}: the columns {table.names(unread)} were not read.")
    if unsure := {r.number for r in rows if not (r.written or r.typed or r.word in ("no", ""))}:
        notices.append(
            f"{table.path}: in {counted(len(unsure), 'row')}, the `written` cell is missing or "
            'belongs to another picture. There only "confirmed" and "rejected" are sure to count.'
        )
    notices += [
        f"{table.path}: took {cell!r} as the tag {tag!r}, and not as an answer."
        for cell, tag in changed_names(rows).items()
    ]
    return rows


def _deletions(
    rows: Sequence[Row], runs: Runs, however_many: bool, parsed: ParsedLabels
) -> Iterator[Statement]:
    if (gone := runs.deleted(rows, however_many)) is None:
        parsed.notices.append(
            f"This machine has no record of writing {parsed.source}, so deleted rows cannot be "
            'seen. Write "no" as their decision instead.'
        )
    versions = {row.written.digest: row.written.version for row in rows if row.written}
    for old in gone or ():
        written = Written({old.tag: Decision(old.word)}, old.digest, "", versions.get(old.digest))
        yield Statement(Row(0, old.path, old.tag, "no", written), old.tag, NO, "checked")

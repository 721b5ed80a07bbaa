"""Our own output, read back after its owner has corrected it.

A row that stands as it was written is still the model's. What the owner changed is theirs.
"""

import os
from pathlib import Path

from mklvision.base.errors import MklvisionError
from mklvision.labels.dataset import NO, UNKNOWN, YES
from mklvision.labels.formats.own_rows import FIGURE, Row, picture_rows, tag_rows, unread_columns
from mklvision.labels.formats.tables.headers import plain
from mklvision.labels.formats.tables.table import Table
from mklvision.labels.hierarchy import match_tags
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import BY_MODEL, ParsedLabels
from mklvision.labels.runs import BY_PICTURE, BY_TAG, Run, find_run, was_written_to

_FEW = 20  # removed rows that are never taken for a cut-down file


def read_corrections(table: Table, options: ReadOptions) -> ParsedLabels | None:
    headings = set(map(plain, table.header))
    # With its telling columns deleted, a file is known as ours only by its place.
    cut_down = headings <= {"path", "tag", "tags", "status", "review"} and was_written_to(
        table.path
    )
    if "tag" in headings and (cut_down or headings & {"probability", "decision"}):
        form, rows = BY_TAG, list(tag_rows(table))
    elif "tags" in headings and (cut_down or {"status", "review"} <= headings):
        form, rows = BY_PICTURE, list(picture_rows(table))
    else:
        return None
    run = find_run(table.path, form, {(row.path, row.tag): row.probability for row in rows})
    if run is None and form == BY_TAG and not table.headed(FIGURE):
        return None  # somebody's own table of yes and no
    parsed = ParsedLabels(table.path, "mklvision's output", complete=False, corrections=True)
    parsed.notices = [f"{table.path}, row {n}: no picture is named." for n in table.nameless]
    if unread := unread_columns(table):
        parsed.notices.append(f"{table.path}: the columns {table.names(unread)} were not read.")
    if run is not None:
        known = match_tags({row.tag for row in rows}, {tag for _, tag in run.rows})
        rows = [row._replace(tag=known.get(row.tag, row.tag)) for row in rows]
    elif any(row.probability is not None or form == BY_PICTURE for row in rows):
        parsed.notices.append(
            f"This machine has no record of writing {table.path}, so deleted rows and a review "
            'changed to yes cannot be seen. Write "confirmed" or "rejected", or use --checked.'
        )
    if options.get("checked") and not table.headed("decision|review"):
        rows = [row._replace(decision="confirmed") for row in rows]
    for row in rows:
        entry = parsed.entry(row.path, f"row {row.number}")
        if (label := _label(row, run, options.get("checked", False))) != UNKNOWN:
            entry.set_label(row.tag, label)
    if run is not None:
        for path, tag in _removed(table, rows, run, form, options):
            parsed.entry(path, "a deleted row").set_label(tag, NO)
        # Corrections of an earlier file were written into this one, and are still the owner's.
        for (path, tag), label in run.verdicts.items():
            entry = parsed.entry(path, "an earlier correction")
            if entry.labels.get(tag, BY_MODEL) == BY_MODEL:
                entry.set_label(tag, label)
    for entry in parsed.entries:
        entry.digest = run.digests.get(entry.name, "") if run else ""
        file = (run.folder if run else Path()) / entry.name
        if "images" not in options and os.path.isfile(file):  # noqa: PTH113
            entry.path = file
    return parsed


def _label(row: Row, run: Run | None, checked: bool) -> int:
    written = run.rows.get((row.path, row.tag)) if run else None
    if row.decision in ("confirmed", "rejected"):
        return YES if row.decision == "confirmed" else NO
    if row.decision == "review":  # with a tag that was not written there, it has been retyped
        return YES if run and row.path in run.digests and not written else BY_MODEL
    if row.decision == "no":
        # A model's no is never the likelier answer; one that a person's no forced is theirs too.
        return NO if checked or written or (row.probability or 0) > 0.5 else UNKNOWN
    if run is None or row.path not in run.digests:
        return YES if checked else BY_MODEL
    return BY_MODEL if written and written.decision == "yes" and not checked else YES


def _removed(
    table: Table, rows: list[Row], run: Run, form: str, options: ReadOptions
) -> list[tuple[str, str]]:
    """Return the (path, tag) of the rows that the owner deleted."""
    if options.get("absent") == "unknown":
        return []
    present = {(row.path, row.tag) for row in rows}
    gone = [key for key in run.rows if key not in present]
    if form == BY_PICTURE:  # a picture's row that is gone says nothing about its tags
        listed = set(table.column(table.picture))
        kinds = ["yes", "review"] if table.headed("review") else ["yes"]
        gone = [key for key in gone if key[0] in listed and run.rows[key].decision in kinds]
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

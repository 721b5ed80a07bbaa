"""Tables of labels: a row per picture and tag, a list of tags in a cell, or a column per tag."""

from collections import Counter

from mklvision.base.errors import MklvisionError
from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.labels.formats.label_studio import regions_in_cell
from mklvision.labels.formats.tables.columns import choose_columns
from mklvision.labels.formats.tables.headers import ANSWER, SEVERAL_TAGS, SPLIT, answer
from mklvision.labels.formats.tables.lists import split_cells
from mklvision.labels.formats.tables.table import Table
from mklvision.labels.hierarchy import tidy
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import Entry, ParsedLabels
from mklvision.labels.splits import is_split


def read_table(table: Table, options: ReadOptions) -> ParsedLabels:
    parsed = ParsedLabels(table.path, "", complete=False)
    parsed.notices = [f"{table.path}, row {n}: no picture is named." for n in table.nameless]
    names = zip(table.column(table.picture), table.rows, strict=True)
    entries = [parsed.entry(name, f"row {number}") for name, (number, _) in names]
    if not entries:
        return parsed
    taken = {table.picture, *_read_splits_and_groups(table, entries, options)}
    values = {c: Counter(table.column(c)) for c in range(table.width) if c not in taken}
    lists, flags = choose_columns(table, values, options)
    if flags:
        _read_flags(table, flags, entries, parsed)
    if lists:
        _read_lists(table, lists, entries, parsed, options)
    return parsed


def _read_splits_and_groups(table: Table, entries: list[Entry], options: ReadOptions) -> list[int]:
    """Return the columns that held them."""
    splits = [c for c in table.headed(SPLIT) if any(map(is_split, table.column(c)))][:1]
    for c in splits:
        for entry, name in zip(entries, table.column(c), strict=True):
            if name and name not in entry.splits:
                entry.splits += (name,)
    if (group := options.get("group")) is None or (group == "folder" and not table.headed(group)):
        return splits
    c = table.find(group, "--group")
    for entry, name in zip(entries, table.column(c), strict=True):
        entry.group = entry.group or name
    return [*splits, c]


def _read_flags(
    table: Table, columns: list[int], entries: list[Entry], parsed: ParsedLabels
) -> None:
    parsed.format, parsed.complete = "a column per tag", True
    parsed.declared = [tidy(table.heading(c)) for c in columns]
    for number, cells in table.rows:
        if len(cells) > len(table.header):
            raise MklvisionError(
                f"{table.path}, row {number} has more cells than the header. Correct the row."
            )
    used = set[str]().union(*map(table.column, columns))
    labels = {cell: answer(cell) for cell in used}
    # Where nobody writes a no, an empty cell is one.
    labels[""] = UNKNOWN if NO in labels.values() else NO
    if any(cell.startswith(("-1", "−1")) for cell in used):
        zeros = {cell: UNKNOWN for cell in used if cell.startswith("0") and labels[cell] == NO}
        labels |= zeros
        if zeros:
            parsed.notices.append(f"{table.path}: took -1 as no and 0 as unknown, as in VOC.")
    repeated = len(parsed.entries) < len(entries) or len(set(parsed.declared)) < len(columns)
    for c, tag in zip(columns, parsed.declared, strict=True):
        cells = table.column(c)
        # Most cells are noes, which need saying only against a repeated row.
        for row in [r for r, cell in enumerate(cells) if repeated or labels[cell] != NO]:
            entry, cell, number = entries[row], cells[row], table.rows[row][0]
            if (label := labels[cell]) is None:
                raise _no_answer(table, number, c, cell)
            if repeated and cell:
                _say_once(table, number, entry, tag, label)
            elif label != NO:
                entry.set_label(tag, label)


def _read_lists(
    table: Table,
    columns: list[int],
    entries: list[Entry],
    parsed: ParsedLabels,
    options: ReadOptions,
) -> None:
    repeated = len(entries) > 1.1 * len(parsed.entries)
    several = (
        True if set(columns) & set(table.headed(SEVERAL_TAGS)) else False if repeated else None
    )
    parsed.format = "a row per picture and tag" if repeated else "tags in a cell"
    parsed.complete = False
    # People type `a.jpg,dog,cat` under a header of two columns.
    spilled = len(table.header) if table.header and table.width - 1 in columns else None
    for number, cells in table.rows:
        if table.header and len(cells) > table.width and spilled is None:
            raise MklvisionError(
                f"{table.path}, row {number} has more cells than the header. Put a list in quotes."
            )
    rows = [
        [cells[c] for c in columns if c < len(cells)] + (cells[spilled:] if spilled else [])
        for _, cells in table.rows
    ]
    distinct = dict.fromkeys(cell for row in rows for cell in row)
    where = f"{table.path}, column {table.names(columns)}"
    tags = split_cells(distinct, options.get("tag_separator"), several, where)

    labels = [YES] * len(rows)
    answers = [c for c in table.headed(ANSWER) if c not in columns]
    if "tag_columns" in options:  # the user has said where the tags are
        answers = [
            c for c in answers if all(answer(cell or "?") is not None for cell in table.column(c))
        ]
    for c in answers[:1]:
        for row, ((number, _), cell) in enumerate(zip(table.rows, table.column(c), strict=True)):
            if (label := answer(cell or "?")) is None:
                raise _no_answer(table, number, c, cell)
            labels[row] = label
    for (number, _), entry, cells, label in zip(table.rows, entries, rows, labels, strict=True):
        for cell in cells:
            for tag in tags[cell]:
                _say_once(table, number, entry, tag, label)
    if any(cell.startswith("[{") for cell in distinct):
        for (number, _), entry, cells in zip(table.rows, entries, rows, strict=True):
            new = [
                r for cell in cells for r in regions_in_cell(cell, f"{table.path}, row {number}")
            ]
            placed = {region.tag for region in new}  # each annotator has a row, and the last counts
            entry.regions = [region for region in entry.regions if region.tag not in placed]
            for region in new:
                entry.add_region(region)


def _say_once(table: Table, number: int, entry: Entry, tag: str, label: int) -> None:
    if label * entry.labels.get(tidy(tag), UNKNOWN) == YES * NO:
        raise MklvisionError(
            f"{table.path}, row {number}: {entry.name} has both a yes and a no for {tag!r} "
            f"(see {entry.place}). Keep one of them."
        )
    entry.set_label(tag, label)


def _no_answer(table: Table, number: int, c: int, cell: str) -> MklvisionError:
    return MklvisionError(
        f"{table.path}, row {number}: {cell[:40]!r} under {table.heading(c)!r} is neither yes nor "
        "no. Write 1 or 0, or name the columns that hold tags with --tag-column."
    )

"""Splitting cells into tags. A space or a comma may part two tags, or be part of one."""

import ast
import json
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress

from mklvision.base.errors import MklvisionError
from mklvision.labels.formats.label_studio import tags_in
from mklvision.labels.hierarchy import SEPARATOR, ancestors, levels

_NAMED = {"space": " ", "comma": ",", "semicolon": ";", "tab": "\t", "none": ""}
_EMPTY = ("", "?", "-", "–", "n/a", "#n/a", "nan", "null")


def split_cells(
    cells: Collection[str], separator: str | None, several: bool | None, where: str
) -> dict[str, list[str]]:
    """Return the tags of each distinct cell.

    `several` is what the table's shape says: a list to a cell, one tag to a cell, or None.
    """
    tags = {cell: listed for cell in cells if (listed := _bracketed(cell)) is not None}
    tags |= {cell: [] for cell in cells if cell.casefold() in _EMPTY}
    texts = [cell for cell in cells if cell not in tags]
    marks = _guess(texts, several, where) if separator is None else _NAMED.get(separator, separator)
    pattern = f"[{marks}]" if separator is None else re.escape(marks)
    return tags | {cell: re.split(pattern, cell) if marks else [cell] for cell in texts}


def _bracketed(cell: str) -> list[str] | None:
    """Return the tags of a list as JSON, pandas or Label Studio write one."""
    if cell.startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                value = parse(cell)
                return list(tags_in(sorted(value) if isinstance(value, set) else value))
    return None


def _guess(cells: list[str], several: bool | None, where: str) -> str:
    """Return the characters that part tags."""

    def unclear(mark: str, name: str) -> MklvisionError:
        example = next(cell for cell in cells if mark in cell or (mark == " " and cell.split()[1:]))
        return MklvisionError(
            f"{where}: {example!r} could be one tag or several. "
            f"Use --tag-separator {name} if it is several, or --tag-separator none."
        )

    text = "\0".join(cells)
    if marks := "".join(mark for mark in ";,\n" if mark in text):
        pieces = [{p.strip().casefold() for p in re.split(f"[{marks}]", cell)} for cell in cells]
        if several or _recur(pieces):
            return marks
        if several is False:
            return ""
        raise unclear(marks[0], repr(marks[0]))
    if SEPARATOR in text:
        if not _form_a_tree(cells):
            return SEPARATOR
        if several:
            raise unclear(SEPARATOR, repr(SEPARATOR))
        return ""
    words = [cell.casefold().split() for cell in cells]
    joined = {word for cell in words if len(cell) > 1 for word in cell}
    if not joined or several is False:
        return ""
    combinations = {frozenset(cell) for cell in words}
    alone = {cell[0] for cell in words if len(cell) == 1}
    # Few words in many combinations are tags; `golden retriever` and `labrador retriever` are not.
    combined = len(combinations) > len(joined | alone) and len(set(map(len, words))) > 1
    if several and (combined or joined <= alone):
        return " \xa0\t"
    if several or combined or joined <= alone:
        raise unclear(" ", "space")
    return ""


def _recur(cells: list[set[str]]) -> bool:
    """Tell whether a piece of some list also stands in another cell."""
    uses = Counter(piece for pieces in set(map(frozenset, cells)) for piece in pieces)
    return any(uses[piece] > 1 for pieces in cells if len(pieces) > 1 for piece in pieces)


def _form_a_tree(cells: list[str]) -> bool:
    paths = {path for cell in cells for path in (*ancestors(cell), cell)}
    return len({levels(path)[-1].strip() for path in paths}) == len(paths)

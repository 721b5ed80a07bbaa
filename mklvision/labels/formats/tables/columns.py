"""Working out which of a table's columns hold the tags."""

import re
from collections import Counter

from mklvision.base.errors import MklvisionError
from mklvision.labels.answers import NO, YES
from mklvision.labels.formats.tables.headers import (
    ANSWER,
    ASIDE,
    BOOKKEEPING,
    ONE_TAG,
    SEVERAL_TAGS,
    answer,
    names_pictures,
)
from mklvision.labels.formats.tables.table import Table
from mklvision.labels.options import ReadOptions


def choose_columns(
    table: Table, values: dict[int, Counter[str]], options: ReadOptions
) -> tuple[list[int], list[int]]:
    """Return the columns whose cells are tags, and those that are headed by a tag."""

    def is_flags(c: int) -> bool:
        """A few typing errors do not make it a column of tags; they are reported later."""
        filled = values[c].total() - values[c][""]
        answers = sum(n for cell, n in values[c].items() if answer(cell) is not None)
        return bool(table.heading(c)) and (
            answers == filled or (answers > filled / 2 and c not in named)
        )

    named = [c for c in table.headed(ONE_TAG) + table.headed(SEVERAL_TAGS) if c in values]
    if wanted := options.get("tag_columns"):
        chosen = [table.find(name, "--tag-column") for name in wanted]
        named += chosen if len(chosen) == 1 else []
        if any(c not in values for c in chosen):
            raise MklvisionError("--tag-column names the column of pictures, splits or groups.")
        return [c for c in chosen if not is_flags(c)], [c for c in chosen if is_flags(c)]
    if not table.header:
        lists = [c for c in values if set(values[c]) != {""}]
        figures = any(all(re.fullmatch(r"([01][.,]\d+)?", x) for x in values[c]) for c in lists)
        if figures or any(all(answer(x) is not None for x in values[c]) for c in lists[1:]):
            raise MklvisionError(f"{table.path} has no header. Add a row that names the tags.")
        return lists, []

    aside = set(table.headed(ASIDE)) | {c for c in values if names_pictures(table.heading(c))}
    lists = [c for c in named if not is_flags(c)]
    flags = [c for c in values if is_flags(c) and c not in aside]
    if lists:
        flags = [c for c in flags if c not in table.headed(ANSWER) and set(values[c]) != {""}]
        if not flags:
            return lists, []
    else:
        texts = [c for c in values if c not in aside and c not in flags]
        if any(set(values[c]) != {""} for c in flags) and (len(flags) > 1 or not texts):
            # Among columns of yes and no, even `title` and `photo` are tags.
            return [], [
                c for c in values if is_flags(c) and (c in flags or _is_mixed(table, c, values))
            ]
        flags = [c for c in flags if set(values[c]) != {""}]
        if len(texts) == 1 and not flags:
            return texts, []
        lists = texts
    raise MklvisionError(
        f"{table.path}: it is not clear which columns hold the tags "
        f"({table.names(lists + flags or values) or 'it has only one'}). "
        "Name each with --tag-column."
    )


def _is_mixed(table: Table, c: int, values: dict[int, Counter[str]]) -> bool:
    answers = {answer(cell) for cell in values[c]}
    return {YES, NO} <= answers and None not in answers and c not in table.headed(BOOKKEEPING)

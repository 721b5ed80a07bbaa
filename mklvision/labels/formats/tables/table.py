"""A table with its header found, and the column that names the pictures."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from mklvision.base.errors import MklvisionError
from mklvision.labels.formats.tables.cells import Rows
from mklvision.labels.formats.tables.headers import names_pictures, picture_rank, plain
from mklvision.labels.formats.tables.spreadsheets import from_text
from mklvision.pictures.finding import is_picture

_LOOKED_AT = 200
_NO_PICTURE = re.compile(
    r"(grand )?(totals?|sum|summe|count)\b.{0,12}|#.*|[-=_*]+|```\w*", re.IGNORECASE
)


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    """Empty if the table has none."""
    rows: Rows
    """Those that name a picture."""
    picture: int
    nameless: list[int]
    """The numbers of rows that have labels and name no picture."""
    _columns: dict[int, list[str]] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, rows: Rows, path: Path, picture_column: str | None) -> Self:
        if not rows:
            raise MklvisionError(f"{path} is empty. Save the table again.")
        at = _find_header([cells for _, cells in rows[:_LOOKED_AT]], picture_column)
        header = [] if at is None else [from_text(cell) for cell in rows[at][1]]
        body = rows[0 if at is None else at + 1 :]
        if at is None:  # sorting the rows may have put it anywhere
            header = next((cells for _, cells in rows if _is_header(cells)), [])
        body = [row for row in body if row[1] != header]
        draft = cls(path, header, body[:_LOOKED_AT], 0, [])
        picture = (
            draft.find(picture_column, "--picture-column") if picture_column else draft._guess()
        )
        with_endings = 2 * sum(map(is_picture, draft.column(picture))) > len(draft.rows)
        kept, nameless = [], []
        for number, cells in body:
            name = cells[picture] if picture < len(cells) else ""
            remark = (cells[0].startswith("#") and not is_picture(name)) or (
                bool(header) and name == draft.heading(picture)  # that of a table pasted below
            )
            if remark or (_NO_PICTURE.fullmatch(name) and not is_picture(name)):
                continue
            if name and (len(cells) > 1 or is_picture(name) or not with_endings):
                guarded = "'" in (line := "".join(cells)) or "=" in line
                kept.append((number, list(map(from_text, cells)) if guarded else cells))
            elif not name:
                nameless.append(number)
        return cls(path, header, kept, picture, nameless)

    @property
    def width(self) -> int:
        return len(self.header) or max((len(cells) for _, cells in self.rows), default=0)

    def column(self, c: int) -> list[str]:
        if c not in self._columns:
            self._columns[c] = [cells[c] if c < len(cells) else "" for _, cells in self.rows]
        return self._columns[c]

    def heading(self, c: int) -> str:
        return self.header[c] if c < len(self.header) else ""

    def headed(self, pattern: re.Pattern[str] | str) -> list[int]:
        return [c for c, h in enumerate(self.header) if re.fullmatch(pattern, plain(h))]

    def find(self, name: str, option: str) -> int:
        """Return the column that the user names, by its heading or its number from 1."""
        for same in (str, plain):
            if same(name) in (headings := [same(heading) for heading in self.header]):
                return headings.index(same(name))
        if name.isdecimal() and 1 <= int(name) <= self.width:
            return int(name) - 1
        raise MklvisionError(
            f"{option}: {self.path} has no column {name!r}. It has {self.names(range(self.width))}."
        )

    def names(self, columns: Iterable[int]) -> str:
        return ", ".join([repr(self.heading(c) or c + 1) for c in columns][:8])

    def _guess(self) -> int:
        columns = range(self.width)
        shares = [sum(is_picture(x.partition("?X")[0]) for x in self.column(c)) for c in columns]
        files = [c for c in columns if shares[c] and 2 * shares[c] >= max(shares)]
        ranks = {c: r for c in files or columns if (r := picture_rank(self.heading(c))) is not None}
        best = [c for c in ranks if ranks[c] == min(ranks.values())] or files
        if len(best) == 1:
            return best[0]
        if not self.rows:
            raise MklvisionError(f"{self.path} has no rows of labels. Check the file.")
        raise MklvisionError(
            f"{self.path}: it is not clear which column names the pictures "
            f"({self.names(best or columns)}). Name it with --picture-column."
        )


def _find_header(rows: list[list[str]], picture_column: str | None) -> int | None:
    """Return the header's position. Titles and notes may stand above it."""
    first = next((i for i, r in enumerate(rows) if len(r) > 1 and any(map(is_picture, r))), None)
    above = [i for i, row in enumerate(rows[:first][:30]) if sum(map(bool, row)) > 1]
    named = [
        i
        for i in above
        if any(
            plain(c) == plain(picture_column) if picture_column else names_pictures(c)
            for c in rows[i]
        )
    ]
    if named:
        return max(named, key=lambda i: sum(map(bool, rows[i])))
    if first is not None:
        return above[-1] if above else None
    return max(above, key=lambda i: len(rows[i]), default=0)


def _is_header(cells: list[str]) -> bool:
    return len(cells) > 1 and names_pictures(cells[0]) and not any(map(is_picture, cells))

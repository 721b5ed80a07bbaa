"""From a text table, a workbook or JSON records to rows of text."""

import csv
import io
import json
import re
import threading
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from mklvision.base.documents import check_size, read_bytes
from mklvision.base.errors import MklvisionError
from mklvision.labels.formats.tables.headers import names_pictures
from mklvision.pictures.finding import is_picture

Rows = list[tuple[int, list[str]]]
"""Each row that is not empty: its number, and its cells, trimmed, up to the last that is filled."""

_DELIMITERS = ",;\t| "
_LOOKED_AT = 40
_INVISIBLE = " \t\r\n\xa0\u200b\ufeff\x1a"

_field_limit = threading.Lock()


@contextmanager
def _cells_up_to(size: int) -> Iterator[None]:
    """Masks are exported into one cell. The limit is the whole program's, so it is put back."""
    with _field_limit:
        limit = csv.field_size_limit(max(csv.field_size_limit(), size))
        try:
            yield
        finally:
            csv.field_size_limit(limit)


def split_text(text: str, path: Path) -> Rows:
    if "\0" in text:
        raise MklvisionError(f"{path} is not a text table. Save it as CSV in UTF-8.")
    first = 1
    with _cells_up_to(len(text)):
        if named := re.match(r'"?sep=(.)"?[,;]*\r?\n', text):  # Excel's hint
            delimiter, text, first = named[1], text[named.end() :], 2
        else:
            delimiter = max(
                _DELIMITERS, key=lambda d: _fit(islice(_reader(text[:200_000], d), _LOOKED_AT))
            )
        rows = _filled(enumerate(_reader(text, delimiter), first))
    for number, cells in rows if '"' in text else ():
        # With a quote left open, the rest of the file becomes one cell.
        if any(
            "\n" in cell and re.search(rf"\n.*\.\w{{3,4}}{re.escape(delimiter)}", cell)
            for cell in cells
        ):
            raise MklvisionError(f'{path}, row {number}: a " is not closed. Close or remove it.')
    return rows


def _reader(text: str, delimiter: str) -> Iterable[list[str]]:
    return csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)


def _fit(rows: Iterable[list[str]]) -> tuple[int, int]:
    """Return how many rows have a picture, or its heading, in a cell; and how many are divided."""
    divided = [[cell.strip(_INVISIBLE) for cell in row] for row in rows if len(row) > 1]
    return sum(any(_is_name(c) or names_pictures(c) for c in row) for row in divided), len(divided)


def _is_name(cell: str) -> bool:
    return is_picture(cell) and not re.search(r"[,;\t|]", cell)


def _filled(rows: Iterable[tuple[int, Iterable[str]]]) -> Rows:
    kept = []
    for number, row in rows:
        cells = [cell.strip(_INVISIBLE) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            kept.append((number, cells))
    return kept


def read_sheet(path: Path, name: str | None) -> Rows:
    """Return the named sheet, or the only one that lists pictures."""
    import openpyxl  # slow to import

    file = io.BytesIO(read_bytes(path))
    try:
        with zipfile.ZipFile(file) as archive:
            check_size(path, sum(part.file_size for part in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            titles = [sheet.title for sheet in book.worksheets]
            sheets = {
                sheet.title: _sheet_rows(sheet)
                for sheet in book.worksheets
                if (sheet.title.lower() == name.lower() if name else sheet.sheet_state == "visible")
            }
    except MklvisionError:
        raise
    except Exception as error:  # zip, XML and openpyxl's own checks share no base class
        raise MklvisionError(
            f"{path} is damaged, locked by a password, or not a workbook. Save it again as .xlsx."
        ) from error
    filled = [title for title, rows in sheets.items() if rows]
    listing = [t for t in filled if _fit(cells for _, cells in sheets[t][:_LOOKED_AT])[0]] or filled
    if len(listing) > 1 or not sheets:
        raise MklvisionError(
            f"{path} has the sheets {', '.join(listing or titles)}. Choose one with --sheet."
        )
    return sheets[listing[0]] if listing else []


def _sheet_rows(sheet: Any) -> Rows:
    sheet.reset_dimensions()  # some programs state a wrong size
    return _filled(enumerate((map(_text, row) for row in sheet.iter_rows(values_only=True)), 1))


def rows_of_records(content: Any) -> Rows:
    """Return a list of flat objects, or one object of tags by picture, as a table."""
    if isinstance(content, dict):
        if not all(map(is_picture, content)):
            raise ValueError("not an object of pictures")
        content = [{"path": name, "tags": tags} for name, tags in content.items()]
    header = list(dict.fromkeys(key for record in content for key in record.keys()))  # noqa: SIM118
    return _filled(enumerate([header, *([_text(r.get(key)) for key in header] for r in content)]))


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).encode(errors="backslashreplace").decode()

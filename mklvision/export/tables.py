"""Writing annotations as CSV, JSON Lines or Parquet, with a row for each tag or each picture."""

import codecs
import csv
import io
import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from mklvision.base.errors import MklvisionError
from mklvision.base.files import PathLike, check_writable, replacing
from mklvision.base.remote import shown
from mklvision.export.edited import keep_if_edited, take_edits
from mklvision.export.recording import file_checksum, recorded, seal
from mklvision.labels.formats.own.written import (
    BY_PICTURE,
    BY_TAG,
    COLUMNS,
    UNFAMILIAR,
    Decision,
    Written,
    name_checksum,
)
from mklvision.labels.formats.tables.spreadsheets import as_text
from mklvision.labels.history import History
from mklvision.model.annotation import Annotation

Record = dict[str, Any]

_ROW_GROUP = 100_000


def write_annotations(
    annotations: Iterable[Annotation],
    path: PathLike,
    with_no: bool = False,
    per_picture: bool = False,
) -> None:
    """Write a table of tags. A file that its owner has edited gives its answers, and is copied.

    Args:
        annotations: The pictures' decisions. People's answers in the history hold over them.
        path: A name that ends in .csv, .jsonl or .parquet.
        with_no: Whether to write the tags that got a no too.
        per_picture: Whether to write exactly one row for each picture.
    """
    TableFile(path).write(annotations, with_no, per_picture)


class TableFile:
    """An output file, for callers who want it checked, or its answers taken, before a long run.

    Args:
        path: A name that ends in .csv, .jsonl or .parquet.
    """

    def __init__(self, path: PathLike) -> None:
        self.path, self._taken = Path(path), ""
        self._write = WRITERS.get(self.path.suffix.lower())
        if self._write is None and self.path.suffix.lower() != ".parquet":
            raise MklvisionError(
                f"The format of {path} is unknown. "
                f"End its name in {', '.join(WRITERS)} or .parquet."
            )
        check_writable(self.path)

    @property
    def is_read_back(self) -> bool:
        """Whether it can give answers. Nobody corrects a Parquet file, so that is not recorded."""
        return self._write is not None

    def take_edits(self) -> None:
        """Record the answers that its owner has written into the file, if there is one."""
        exists = self.is_read_back and self.path.is_file()
        if exists and (checksum := file_checksum(self.path)) != self._taken:
            take_edits(self.path)
            self._taken = checksum

    def write(
        self, annotations: Iterable[Annotation], with_no: bool = False, per_picture: bool = False
    ) -> None:
        """Take any edits, and replace the file. The arguments are those of `write_annotations`."""
        path, form = self.path, BY_PICTURE if per_picture else BY_TAG
        self.take_edits()
        with replacing(path) as temporary:
            if self._write is None:
                rows = _rows(_current(annotations), form, with_no)
                _write_parquet(rows, COLUMNS[form][:-1], temporary)
                return
            rows = _rows(recorded(_current(annotations), path, form), form, with_no)
            with temporary.open(
                "w", encoding="utf-8", errors="backslashreplace", newline=""
            ) as file:
                self._write(rows, COLUMNS[form], file)
            if self._write is write_csv and temporary.is_file():
                _mark_as_utf8(temporary)
            keep_if_edited(path)  # only now: it may have been saved while the pictures were tagged
            if temporary.is_file():
                seal(path, file_checksum(temporary))


def print_annotations(
    annotations: Iterable[Annotation],
    file: TextIO,
    with_no: bool = False,
    per_picture: bool = False,
) -> None:
    """Like `write_annotations`, but write CSV to a file that is open."""
    form = BY_PICTURE if per_picture else BY_TAG
    write_csv(
        _rows(recorded(_current(annotations), None, form), form, with_no), COLUMNS[form], file
    )


def _current(annotations: Iterable[Annotation]) -> Iterator[tuple[Annotation, int]]:
    """Yield each with the answers that hold by now, and how many its picture's history has."""
    with History() as history:
        for annotation in annotations:
            answers = history.answers(annotation.digest)
            yield annotation.answered(answers), len(answers)


def _rows(
    annotations: Iterable[tuple[Annotation, int]], form: str, with_no: bool
) -> Iterator[Record]:
    for a, version in annotations:
        path = shown(a.path or "")
        name = name_checksum(path.encode(errors="backslashreplace").decode())
        # With no row, an unfamiliar picture would read as one that is known to have no tag.
        likeliest = (
            sorted(a.decisions, key=lambda t: -a.probabilities[t])[:1] if a.unfamiliar else ()
        )
        decisions = {
            tag: Decision(word, a.giver(tag))
            for tag, word in a.decisions.items()
            if word != "no" or (form == BY_TAG and (with_no or tag in likeliest))
        }
        if form == BY_PICTURE:
            by_person = [tag for tag in a.decisions if tag in a.by_people]
            written = str(Written(decisions, a.digest, name, version))
            values = path, a.status, a.tags, a.to_review, a.error, a.by, by_person, written
            yield dict(zip(COLUMNS[form], values, strict=True))
        for tag, decision in decisions.items() if form == BY_TAG else ():
            written = str(Written({tag: decision}, a.digest, name, version))
            note = UNFAMILIAR if a.unfamiliar else None
            cells = path, tag, a.probabilities[tag], *decision, note, written
            yield dict(zip(COLUMNS[form], cells, strict=True))


def write_csv(rows: Iterable[Record], columns: Sequence[str], file: TextIO) -> None:
    file.write(_joined(columns, ",") + "\n")
    for row in rows:
        file.write(_joined((_cell(row[name]) for name in columns), ",") + "\n")


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return as_text(_joined(value, ";"))
    return f"{value:.6f}" if isinstance(value, float) else as_text(str(value or ""))


def _joined(cells: Iterable[str], delimiter: str) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter).writerow(cells)  # this line ending has \r quoted too
    return line.getvalue().removesuffix("\r\n")


def write_json_lines(rows: Iterable[Record], columns: Sequence[str], file: TextIO) -> None:
    for row in rows:
        file.write(json.dumps(row) + "\n")


def _write_parquet(rows: Iterable[Record], columns: Sequence[str], path: Path) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    kinds = {"probability": pa.float64()} | dict.fromkeys(
        ("tags", "review", "by_person"), pa.list_(pa.string())
    )
    schema = pa.schema([(name, kinds.get(name, pa.string())) for name in columns])
    rows = (row | {"path": row["path"].encode(errors="backslashreplace").decode()} for row in rows)
    with ParquetWriter(path, schema, compression="zstd") as file:
        while group := list(islice(rows, _ROW_GROUP)):
            file.write_table(pa.Table.from_pylist(group, schema))


WRITERS = {".csv": write_csv, ".jsonl": write_json_lines}


def _mark_as_utf8(path: Path) -> None:
    """Add the byte order mark that Excel needs. Some programs trip over it, so ASCII gets none."""
    with path.open("rb") as file:
        if all(block.isascii() for block in iter(partial(file.read, 2**20), b"")):
            return
    with replacing(path) as temporary, temporary.open("wb") as marked, path.open("rb") as file:
        marked.write(codecs.BOM_UTF8)
        shutil.copyfileobj(file, marked)

"""Writing annotations as CSV, JSON Lines or Parquet, with a row for each tag or each picture."""

import csv
import io
import json
import logging
import shutil
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from mklvision.base.errors import MklvisionError
from mklvision.base.files import PathLike, check_writable, replacing
from mklvision.base.records import keep_verdicts
from mklvision.base.remote import shown
from mklvision.export.recording import recorded, seal
from mklvision.labels.assembling import verdicts_of
from mklvision.labels.dataset import NO, YES
from mklvision.labels.formats.files import read_file
from mklvision.labels.runs import BY_PICTURE, BY_TAG, is_as_written, was_written_to
from mklvision.model.annotation import Annotation

logger = logging.getLogger(__name__)

Row = dict[str, Any]

COLUMNS = {
    BY_TAG: ("path", "tag", "probability", "decision"),
    BY_PICTURE: ("path", "status", "tags", "review", "error"),
}


def tag_rows(annotations: Iterable[Annotation], with_no: bool) -> Iterator[Row]:
    for annotation in annotations:
        for tag, decision in annotation.decisions.items():
            if with_no or decision != "no":
                values = shown(annotation.path or ""), tag, annotation.probabilities[tag], decision
                yield dict(zip(COLUMNS[BY_TAG], values, strict=True)) | {
                    "by": annotation.giver(tag)
                }


def picture_rows(annotations: Iterable[Annotation]) -> Iterator[Row]:
    for a in annotations:
        values = shown(a.path or ""), a.status, a.tags, a.to_review, a.error
        yield dict(zip(COLUMNS[BY_PICTURE], values, strict=True)) | {"by": "model"}


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return "'" + cell if cell.startswith(("=", "+", "-", "@", "\t", "\r", "'")) else cell


def write_csv(rows: Iterable[Row], columns: Sequence[str], file: TextIO) -> None:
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


def write_json_lines(rows: Iterable[Row], columns: Sequence[str], file: TextIO) -> None:
    for row in rows:
        file.write(json.dumps(row) + "\n")


def write_parquet(rows: Iterable[Row], columns: Sequence[str], path: Path) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    kinds = {"probability": pa.float64()} | dict.fromkeys(("tags", "review"), pa.list_(pa.string()))
    schema = pa.schema([(name, kinds.get(name, pa.string())) for name in (*columns, "by")])
    rows = (row | {"path": row["path"].encode(errors="backslashreplace").decode()} for row in rows)
    with ParquetWriter(path, schema, compression="zstd") as file:
        while group := list(islice(rows, _ROW_GROUP)):
            file.write_table(pa.Table.from_pylist(group, schema))


_ROW_GROUP = 100_000
WRITERS = {".csv": write_csv, ".jsonl": write_json_lines}


def print_annotations(
    annotations: Iterable[Annotation],
    file: TextIO,
    with_no: bool = False,
    per_picture: bool = False,
) -> None:
    """Write CSV to a file that is open."""
    form = BY_PICTURE if per_picture else BY_TAG
    write_csv(_rows(recorded(annotations, None, form), form, with_no), COLUMNS[form], file)


def write_annotations(
    annotations: Iterable[Annotation],
    path: PathLike,
    with_no: bool = False,
    per_picture: bool = False,
) -> None:
    """Write the yes and review rows, or with `with_no` all, in the format of the file's ending.

    With `per_picture`, each picture has exactly one row. If the file is an earlier output that
    its owner has corrected, the corrections are kept in the records first.
    """
    path, form = Path(path), BY_PICTURE if per_picture else BY_TAG
    if path.suffix.lower() == ".parquet":  # nobody corrects one, so it is not recorded
        with replacing(path) as temporary:
            write_parquet(_rows(annotations, form, with_no), COLUMNS[form], temporary)
        return
    if (write := WRITERS.get(path.suffix.lower())) is None:
        raise MklvisionError(
            f"The format of {path} is unknown. End its name in {', '.join(WRITERS)} or .parquet."
        )
    check_writable(path)
    if answers := _harvest(path):
        annotations = (a.corrected(answers.get(a.digest, {})) for a in annotations)
    with (
        replacing(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        write(_rows(recorded(annotations, path, form), form, with_no), COLUMNS[form], file)
    seal(path)


def _rows(annotations: Iterable[Annotation], form: str, with_no: bool) -> Iterator[Row]:
    return picture_rows(annotations) if form == BY_PICTURE else tag_rows(annotations, with_no)


def _harvest(path: Path) -> dict[str, dict[str, int]]:
    """Store the corrections in a file that is about to be replaced. Return them by picture."""
    if not path.is_file() or not path.stat().st_size or is_as_written(path):
        return {}
    try:
        parsed = read_file(path, {})
        verdicts = verdicts_of(parsed)
        lost = any({YES, NO} & set(e.labels.values()) for e in parsed.entries if not e.digest)
    except MklvisionError:
        verdicts, lost = [], was_written_to(path)
    if lost:
        kept = path.with_name(f"{path.stem}-edited-{path.stat().st_mtime_ns // 10**9}{path.suffix}")
        shutil.copy2(path, kept)
        logger.warning(f"Kept the old {path} as {kept}: it holds labels that are not on record.")
    keep_verdicts(verdicts)
    answers: dict[str, dict[str, int]] = {}
    for digest, tag, label in verdicts:
        answers.setdefault(digest, {})[tag] = label
    return answers

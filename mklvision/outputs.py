"""Writing annotations as CSV or JSON Lines: one row per picture and tag."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

from mklvision.errors import MklvisionError
from mklvision.files import PathLike, replacing
from mklvision.tagger.annotation import Annotation


class Row(NamedTuple):
    path: str
    tag: str
    probability: float
    decision: str


def rows_of(annotations: Iterable[Annotation], with_no: bool) -> Iterator[Row]:
    for annotation in annotations:
        for tag, decision in annotation.decisions.items():
            if with_no or decision != "no":
                yield Row(str(annotation.path or ""), tag, annotation.probabilities[tag], decision)


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return "'" + cell if cell.startswith(("=", "+", "-", "@", "\t", "\r", "'")) else cell


def write_csv(rows: Iterable[Row], file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(Row._fields)
    for path, tag, probability, decision in rows:
        writer.writerow([as_text(path), as_text(tag), f"{probability:.6f}", decision])


def write_json_lines(rows: Iterable[Row], file: TextIO) -> None:
    for row in rows:
        file.write(json.dumps(row._asdict() | {"by": "model"}) + "\n")


WRITERS: dict[str, Callable[[Iterable[Row], TextIO], None]] = {
    ".csv": write_csv,
    ".jsonl": write_json_lines,
}


def write_annotations(
    annotations: Iterable[Annotation], path: PathLike, with_no: bool = False
) -> None:
    """Write the yes and review rows, or with `with_no` all, in the format of the file's ending."""
    write = WRITERS.get(Path(path).suffix.lower())
    if write is None:
        raise MklvisionError(
            f"The format of {path} is unknown. End its name in {' or '.join(WRITERS)}."
        )
    with (
        replacing(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        write(rows_of(annotations, with_no), file)

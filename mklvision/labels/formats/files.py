"""Reading a label file. A format's reader returns None for content that is not its own."""

from pathlib import Path
from typing import Any

from mklvision.base.documents import parse_json, parse_xml, read_bytes, read_text
from mklvision.base.errors import MklvisionError
from mklvision.labels.formats.coco import read_coco
from mklvision.labels.formats.cvat import read_cvat
from mklvision.labels.formats.keywords import read_keywords
from mklvision.labels.formats.label_studio import read_label_studio
from mklvision.labels.formats.own import read_own_output
from mklvision.labels.formats.store import read_store
from mklvision.labels.formats.tables import read_table
from mklvision.labels.formats.tables.cells import Rows, read_sheet, rows_of_records, split_text
from mklvision.labels.formats.tables.table import Table
from mklvision.labels.formats.voc_xml import read_voc_xml
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import ParsedLabels
from mklvision.pictures.finding import is_picture
from mklvision.pictures.shots import Shots

XML_READERS = (read_voc_xml, read_cvat)
JSON_READERS = (read_coco, read_label_studio)


def read_file(path: Path, options: ReadOptions) -> ParsedLabels:
    if is_picture(path.name):
        return read_keywords(path, [path], [])
    if (read := _BY_ENDING.get(path.suffix.lower())) is None:
        raise MklvisionError(
            f"{path} is not in a format that mklvision reads. "
            f"Name a folder, or a file that ends in {', '.join(_BY_ENDING)}."
        )
    return read(path, options)


def is_label_file(name: str) -> bool:
    return name.lower().endswith(tuple(_BY_ENDING)) and not name.startswith("~$")  # Excel's lock


def _text_table(path: Path, options: ReadOptions) -> ParsedLabels:
    return _table(split_text(read_text(path), path), path, options)


def _workbook(path: Path, options: ReadOptions) -> ParsedLabels:
    return _table(read_sheet(path, options.get("sheet")), path, options)


def _table(rows: Rows, path: Path, options: ReadOptions) -> ParsedLabels:
    table = Table.of(rows, path, options.get("picture_column"))
    return read_own_output(table, options) or read_table(table, options)


def _xml(path: Path, options: ReadOptions) -> ParsedLabels:
    root = parse_xml(read_bytes(path), path)
    for read in XML_READERS:
        if parsed := read(root, path, options):
            return parsed
    raise MklvisionError(f"{path} is XML, but neither VOC's nor CVAT's. Export it as one of them.")


def _json(path: Path, options: ReadOptions) -> ParsedLabels:
    return _records(parse_json(read_text(path), path), path, options)


def _json_lines(path: Path, options: ReadOptions) -> ParsedLabels:
    lines = enumerate(read_text(path).split("\n"), 1)
    return _records([parse_json(text, path, n) for n, text in lines if text.strip()], path, options)


def _records(content: Any, path: Path, options: ReadOptions) -> ParsedLabels:
    try:
        for read in JSON_READERS:
            if parsed := read(content, path, options):
                return parsed
        rows = rows_of_records(content)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        cause = f"the field {error} is missing" if isinstance(error, KeyError) else "it is neither"
        raise MklvisionError(
            f"{path} was read as COCO's or Label Studio's JSON, but {cause}. Export it again."
        ) from None
    return _table(rows, path, options)


def _sidecar(path: Path, options: ReadOptions) -> ParsedLabels:
    return read_keywords(path, Shots().pictures_of(path), [path])


_BY_ENDING = {
    ".csv": _text_table,
    ".tsv": _text_table,
    ".txt": _text_table,
    ".xlsx": _workbook,
    ".xlsm": _workbook,
    ".json": _json,
    ".jsonl": _json_lines,
    ".xml": _xml,
    ".xmp": _sidecar,
    ".sqlite": read_store,
}

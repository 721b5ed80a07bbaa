"""Opening the text, JSON and XML files that users bring, within a limit on their size."""

import json
from pathlib import Path
from typing import Any

from lxml import etree

from mklvision.base.errors import MklvisionError

Element = etree._Element

MAX_BYTES = 10**9


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise MklvisionError(
            f"{path} holds {size / 1e9:.1f} GB, and the limit for a label file is "
            f"{MAX_BYTES / 1e9:g} GB. Export fewer pictures, or split the file."
        )


def read_bytes(path: Path) -> bytes:
    check_size(path, path.stat().st_size)
    return path.read_bytes()


def decode(data: bytes) -> str:
    from bs4.dammit import UnicodeDammit  # slow to import, and tagging does without it

    return (
        UnicodeDammit(data or b" ", user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    )


def read_text(path: Path) -> str:
    return decode(read_bytes(path))


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise MklvisionError(
            f"{path}, line {first_line + error.lineno - 1}: not valid JSON ({error.msg}). "
            "Correct it, or export the file again."
        ) from None
    except RecursionError, ValueError:
        raise MklvisionError(f"{path} is not JSON that holds labels. Export it again.") from None


def parse_xml(data: bytes, path: Path) -> Element:
    """Return the root. Entities are never expanded, and nothing is fetched."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    try:
        root = etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        if b"<!ENTITY" not in data:
            raise MklvisionError(
                f"{path} is not valid XML: {error.msg}. Correct it, or export it again."
            ) from None
    else:
        doctype: Any = root.getroottree().docinfo.internalDTD
        if doctype is None or not doctype.entities():
            return root
    raise MklvisionError(
        f"{path} defines XML entities, which could fill the memory or read other files. "
        "Remove its DOCTYPE."
    )

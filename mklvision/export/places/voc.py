"""Detections as PASCAL VOC's XML, marked so that only corrected ones are read back as labels."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lxml import etree

from mklvision.base.documents import Element
from mklvision.base.remote import shown
from mklvision.export.places.folder import absolute, picture_of, replacing_files
from mklvision.labels.formats.own.marks import MAKER, Marks
from mklvision.model.located import Located

_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


@contextmanager
def voc_writer(folder: Path) -> Iterator[Callable[[Located], None]]:
    with replacing_files(folder, "voc", ".xml", lambda name: name.endswith(".xml")) as staged:

        def add(located: Located) -> None:
            text = etree.tostring(_annotation(located), encoding="utf-8", pretty_print=True)
            staged.for_picture(picture_of(located)).write_bytes(text)

        yield add


def _annotation(located: Located) -> Element:
    picture, (width, height) = absolute(picture_of(located)), located.size
    root = _element(
        "annotation",
        {
            "folder": picture.parent.name,
            "filename": picture.name,
            "path": shown(picture),
            "source": {"annotation": MAKER},
            "size": {"width": width, "height": height, "depth": 3},
            "segmented": 0,
        },
    )
    for found in located.detections:
        x, y, across, down = found.box
        (left, right), (top, bottom) = _pixels(x, across, width), _pixels(y, down, height)
        usual = {"name": found.tag, "pose": "Unspecified", "truncated": 0, "difficult": 0}
        box = {"bndbox": {"xmin": left, "ymin": top, "xmax": right, "ymax": bottom}}
        edges = (left - 1) / width, (top - 1) / height, right / width, bottom / height
        marks = Marks.of(located.annotation.decisions[found.tag], found.tag, edges)
        own = {"score": f"{found.score:.6f}"} | marks._asdict()
        root.append(_element("object", usual | box | own))
    return root


def _pixels(start: float, length: float, size: int) -> tuple[int, int]:
    """Return the first pixel and the last, counted from 1."""
    first = min(round(start) + 1, size)
    return first, max(first, min(round(start + length), size))


def _element(name: str, content: Any) -> Element:
    element = etree.Element(name)
    if isinstance(content, dict):
        element.extend(_element(*child) for child in content.items())
    else:
        element.text = _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], str(content))
    return element

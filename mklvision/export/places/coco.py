"""Detections as COCO's JSON, marked so that only corrected ones are read back as labels."""

import hashlib
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import IO, Any

import numpy as np

from mklvision.base.errors import MklvisionError
from mklvision.base.files import check_writable, replacing
from mklvision.base.remote import shown
from mklvision.labels.boxes import in_shares
from mklvision.labels.formats.own.marks import MAKER, Marks
from mklvision.model.located import Detection, Located

_BLOCK = 2**20


@contextmanager
def coco_writer(path: Path) -> Iterator[Callable[[Located], None]]:
    check_writable(path)
    if path.is_file() or not path.exists():
        _check_name(path)
    _check_replaceable(path)
    categories: dict[str, int] = {}
    image_ids, annotation_ids = count(1), count(1)
    with tempfile.TemporaryFile() as images, tempfile.TemporaryFile() as annotations:

        def add(located: Located) -> None:
            for tag in sorted(decisions := located.annotation.decisions):
                categories.setdefault(tag, len(categories) + 1)
            (width, height), number = located.size, next(image_ids)
            image = {"id": number, "file_name": shown(located.annotation.path or "")}
            unknown = {"unknown_category_ids": list(categories.values())}
            _append(images, image | {"width": width, "height": height} | unknown)
            for found in located.detections:
                ids = {"id": next(annotation_ids), "image_id": number}
                marks = Marks.of(
                    decisions[found.tag], found.tag, in_shares(found.box, located.size)
                )
                category = {"category_id": categories[found.tag]}
                _append(annotations, ids | category | _object(found) | marks._asdict())

        yield add
        names = [{"id": number, "name": tag} for tag, number in categories.items()]
        start = json.dumps({"info": {"contributor": MAKER}, "licenses": [], "categories": names})
        lists = chain(_listed("images", images), _listed("annotations", annotations))
        with replacing(path) as temporary, temporary.open("wb") as file:
            content = hashlib.sha256()
            for block in chain([start.removesuffix("}").encode()], lists):
                content.update(block)
                file.write(block)
            file.write(_ending(content.hexdigest()))
            _check_replaceable(path)  # it may have been saved while the pictures were read


def _object(found: Detection) -> dict[str, Any]:
    x, y, width, height = found.box
    left, top, right, bottom = _rounded([x, y, x + width, y + height])
    corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
    outline = np.array(found.outline if len(found.outline) > 2 else corners, float)
    across, down = outline.T
    return {
        "bbox": _rounded([left, top, right - left, bottom - top]),
        "area": round(abs(float(across @ np.roll(down, 1) - down @ np.roll(across, 1))) / 2, 2),
        "segmentation": [_rounded(outline.ravel().tolist())],
        "iscrowd": 0,
        "score": float(found.score) * (1 - 1e-6),  # 1 is what tools give a person's box
        "peak": _rounded(found.peak),
    }


def _rounded(values: Iterable[float]) -> list[float]:
    """Return them to a quarter of a pixel, where sums are exact."""
    return [round(4 * float(value)) / 4 for value in values]


def _append(file: IO[bytes], record: dict[str, Any]) -> None:
    file.write((b",\n" if file.tell() else b"\n") + json.dumps(record).encode())


def _listed(name: str, records: IO[bytes]) -> Iterator[bytes]:
    records.seek(0)
    return chain([f',\n"{name}": ['.encode()], iter(partial(records.read, _BLOCK), b""), [b"]"])


def _ending(checksum: str) -> bytes:
    return f',\n"checksum": "{checksum}"}}\n'.encode()


def _check_name(path: Path) -> None:
    if path.suffix.lower() != ".json":
        raise MklvisionError(
            f"COCO is a JSON file. End the name {path} in .json, or choose --format yolo or voc."
        )


def _check_replaceable(path: Path) -> None:
    """Refuse a file that does not end with the checksum of all before."""
    if not path.is_file() or not (size := path.stat().st_size):
        return
    content = hashlib.sha256()
    rest = size - len(_ending(content.hexdigest()))
    with path.open("rb") as file:
        for start in range(0, rest, _BLOCK):
            content.update(file.read(min(_BLOCK, rest - start)))
        if file.read() != _ending(content.hexdigest()):
            raise MklvisionError(
                f"{path} is not as `locate` wrote it, so it may hold somebody's labels. "
                "Name another file, or move this one."
            )

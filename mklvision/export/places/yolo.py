"""Detections as YOLO's text files, with the classes named for Darknet and for Ultralytics."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mklvision.export.places.folder import picture_of, replacing_files
from mklvision.labels.boxes import in_shares
from mklvision.labels.hierarchy import tidy
from mklvision.model.located import Located

_FOLDERS = "train: images\nval: images\n"  # Ultralytics needs both, and finds `labels` beside them
_NOT_LITERAL = re.compile('["\\\\\x7f-\x9f]')  # in YAML's quotes, of what a tidy tag may hold


@contextmanager
def yolo_writer(folder: Path) -> Iterator[Callable[[Located], None]]:
    classes: dict[str, int] = {}
    with replacing_files(folder, "yolo", ".txt", _is_like_ours, "labels/") as staged:

        def add(located: Located) -> None:
            for tag in sorted(located.annotation.decisions):
                classes.setdefault(tag, len(classes))
            lines = []
            for found in located.detections:
                left, top, right, bottom = in_shares(found.box, located.size)
                box = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
                lines.append(f"{classes[found.tag]} {' '.join(f'{share:.6f}' for share in box)}\n")
            staged.for_picture(picture_of(located)).write_bytes("".join(lines).encode())

        yield add
        names = [tidy(tag) for tag in classes]
        staged.named("classes.txt").write_bytes("".join(f"{name}\n" for name in names).encode())
        numbered = "".join(f"  {number}: {_quoted(name)}\n" for number, name in enumerate(names))
        staged.named("data.yaml").write_bytes(f"{_FOLDERS}names:\n{numbered}".encode())


def _is_like_ours(name: str) -> bool:
    return name.endswith(".txt") or name == "data.yaml"


def _quoted(name: str) -> str:
    return '"' + _NOT_LITERAL.sub(lambda match: f"\\x{ord(match[0]):02x}", name) + '"'

"""Detections as YOLO's text files, with the classes named for Darknet and for Ultralytics."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mklvision.export.places.folder import picture_of, replacing_files
from mklvision.labels.hierarchy import tidy
from mklvision.model.located import Located

_NOT_LITERAL = re.compile('["\\\\\x7f-\x9f]')  # in YAML's quotes, of what a tidy tag may hold


@contextmanager
def yolo_writer(folder: Path) -> Iterator[Callable[[Located], None]]:
    classes: dict[str, int] = {}
    with replacing_files(folder, "yolo", (".txt", ".yaml"), "labels/") as staged:

        def add(located: Located) -> None:
            for tag in sorted(located.annotation.decisions):
                classes.setdefault(tag, len(classes))
            (across, down), lines = located.size, []
            for found in located.detections:
                x, y, width, height = found.box
                box = (
                    (x + width / 2) / across,
                    (y + height / 2) / down,
                    width / across,
                    height / down,
                )
                lines.append(f"{classes[found.tag]} {' '.join(f'{share:.6f}' for share in box)}\n")
            staged.for_picture(picture_of(located)).write_bytes("".join(lines).encode())

        yield add
        names = [tidy(tag) for tag in classes]
        staged.named("classes.txt").write_bytes("".join(f"{name}\n" for name in names).encode())
        numbered = "".join(f"  {number}: {_quoted(name)}\n" for number, name in enumerate(names))
        staged.named("data.yaml").write_bytes(f"names:\n{numbered}".encode())


def _quoted(name: str) -> str:
    return '"' + _NOT_LITERAL.sub(lambda match: f"\\x{ord(match[0]):02x}", name) + '"'

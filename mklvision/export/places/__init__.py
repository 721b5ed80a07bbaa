"""Writing where the tags are: boxes for other programs, and pictures for people."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from mklvision.base.errors import MklvisionError
from mklvision.base.files import PathLike
from mklvision.export.places.coco import coco_writer
from mklvision.export.places.heatmaps import heatmap_writer
from mklvision.export.places.voc import voc_writer
from mklvision.export.places.yolo import yolo_writer
from mklvision.model.located import Located

WRITERS = {"coco": coco_writer, "yolo": yolo_writer, "voc": voc_writer}
"""Each opens a path, and gives a function that takes one picture. A failed run changes nothing."""


def write_located(
    located: Iterable[Located],
    path: PathLike | None = None,
    format: str = "coco",
    heatmaps: PathLike | None = None,
) -> None:
    """Write boxes, heat maps or both, in one pass. Unreadable pictures are left out.

    It replaces only what it wrote itself and nobody has changed, and refuses any other file before
    it takes the first picture.

    Args:
        located: What `Tagger.locate` or `Tagger.stream_located` gives.
        path: Where the boxes go: a .json file for COCO, and otherwise a folder.
        format: "coco" (the default), "yolo" or "voc".
        heatmaps: A folder for the pictures, with their maps and boxes drawn over them.
    """
    if format not in WRITERS:
        raise MklvisionError(f"There is no format {format!r}. Use one of {', '.join(WRITERS)}.")
    if path is None and heatmaps is None:
        raise MklvisionError("Say where the places go, with -o FILE.json or --heatmaps DIR.")
    outputs = (heatmap_writer, heatmaps), (WRITERS[format], path)
    with ExitStack() as stack:
        adders = [stack.enter_context(write(Path(to))) for write, to in outputs if to is not None]
        for picture in located:
            for add in adders if picture.annotation.error is None else ():
                add(picture)

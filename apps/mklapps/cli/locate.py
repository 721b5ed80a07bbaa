"""`mklvision locate`: find where the tags are in pictures."""

from collections import Counter
from collections.abc import Iterator
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from mklapps.cli.options import Model, Pictures, Precision, Ray, Recall, shares
from mklapps.terminal import say, show_progress

if TYPE_CHECKING:
    from mklvision import Located


def locate(
    model: Model,
    pictures: Pictures,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .json file; for yolo and voc, a folder.")
    ] = None,
    form: Annotated[
        str, Option("--format", metavar="coco|yolo|voc", help="How to write the boxes.")
    ] = "coco",
    everything: Annotated[
        bool, Option("--all", help="Give every picture and tag a box, whatever the decision.")
    ] = False,
    heatmaps: Annotated[
        Path | None, Option(metavar="DIR", help="Write the pictures with their maps and boxes.")
    ] = None,
    precision: Precision = None,
    recall: Recall = None,
    ray: Ray = None,
) -> None:
    """Find where the tags are in pictures: boxes, outlines and heat maps."""
    from mklvision import Tagger, write_located
    from mklvision.model import RunCounts
    from mklvision.pictures import count_pictures

    tagger = Tagger.load(model).aiming_at(shares(precision), shares(recall))
    total, counts = count_pictures(pictures), RunCounts()
    boxes = Counter[int]()  # how many pictures have each number of boxes

    def results() -> Iterator[Located]:
        stream = tagger.stream_located(pictures, everything, ray)
        own, passing = tee(show_progress(stream, "Locating tags", total))
        for _, located in zip(counts.count(each.annotation for each in own), passing, strict=True):
            boxes[len(located.detections)] += 1
            yield located

    write_located(results(), output, form, heatmaps)
    say(
        f"Pictures: {counts.read} read, {boxes.total() - boxes[0]} with a box. "
        f"Boxes: {sum(boxes.elements())}."
        + (f" Skipped {counts.skipped}, listed above." if counts.skipped else "")
    )

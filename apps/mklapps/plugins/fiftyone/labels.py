"""From a FiftyOne collection's labels to a tagger."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import fiftyone as fo

from mklapps.plugins.fiftyone.predictions import MARK
from mklapps.plugins.fiftyone.samples import is_ours, labels_in, paths_of
from mklvision import MklvisionError, Tagger
from mklvision.base import Config, PathLike, Progress, UnreadablePicture, silent
from mklvision.labels import (
    BY_MODEL,
    YES,
    Frame,
    ParsedLabels,
    Region,
    announce,
    place_regions,
    to_dataset,
)
from mklvision.pictures import upright_size

LABEL_TYPES = (fo.Classification, fo.Classifications, fo.Detections, fo.Polylines)


def label_fields(samples: Any) -> list[str]:
    schema = samples.get_field_schema()
    kinds = {name: getattr(field, "document_type", None) for name, field in schema.items()}
    return ["tags", *(name for name, kind in kinds.items() if kind in LABEL_TYPES)]


def learn(
    samples: Any, field: str, config: Config | PathLike = "default",
    absent: Literal["no", "unknown"] | None = None, progress: Progress = silent,
) -> Tagger:  # fmt: skip
    """Learn from a field of classifications or objects, or from the samples' `tags`.

    Args:
        samples: A dataset or a view of images.
        field: The field of labels. The boxes of `Detections` teach the maps too.
        config: A preset's name, a TOML file, or settings.
        absent: What a tag is on a sample that lacks it. By default a no, but among `tags` unknown.
        progress: Is told of the long steps.
    """
    if field not in label_fields(samples):
        raise MklvisionError(
            f"{field!r} is no field of labels. Choose from {', '.join(label_fields(samples))}."
        )
    parsed = ParsedLabels(Path(field), "FiftyOne", absent == "no" if absent else field != "tags")
    for path, value in zip(paths_of(samples), samples.values(field), strict=True):
        if field == "tags":
            said = [(tag, YES) for tag in value or ()]
        else:
            said = [
                (x.label, BY_MODEL if MARK in x.tags else YES) for x in labels_in(value) if x.label
            ]
        by_people = any(label == YES for _, label in said)
        # An empty list is a person's "none of these", unless we wrote it.
        empty = field != "tags" and value is not None and not said and not is_ours(value)
        if by_people or empty:
            entry = parsed.entry(path)
            entry.path = Path(path)
            for tag, label in said:
                entry.set_label(tag, label)
            if isinstance(value, fo.Detections):
                entry.regions += _regions(value, Path(path))
    parsed.settle_tags()
    place_regions(parsed)
    announce(parsed)
    return Tagger.train(to_dataset(parsed), config, progress=progress)


def _regions(detections: Any, path: Path) -> Iterator[Region]:
    """Yield people's boxes, which count in shares of the picture as the App shows it: upright."""
    try:
        frame = Frame(*upright_size(path), is_upright=True)
    except UnreadablePicture:  # training reports it
        return
    for each in detections.detections:
        if each.label and MARK not in each.tags and len(each.bounding_box or ()) == 4:
            x, y, width, height = each.bounding_box
            left, right = x * frame.width, (x + width) * frame.width
            top, bottom = y * frame.height, (y + height) * frame.height
            flags = [each.get_attribute_value(name, 0) for name in ("iscrowd", "difficult")]
            difficult = any(flag in (1, "1") for flag in flags)
            yield Region(each.label, str(path), frame, (left, top, right, bottom), None, difficult)

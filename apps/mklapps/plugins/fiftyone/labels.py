"""From a FiftyOne collection's labels to a tagger."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import fiftyone as fo

from mklapps.plugins.fiftyone.marks import answer_in, edges_of, is_ours
from mklapps.plugins.fiftyone.samples import labels_in, paths_of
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
    values = samples.values(field)
    names = set() if field == "tags" else {x.label for value in values for x in labels_in(value)}
    for path, value in zip(paths_of(samples), values, strict=True):
        labels = [] if field == "tags" else [x for x in labels_in(value) if x.label]
        answers = [(x, answer_in(x, names)) for x in labels]
        said = [(x.label, answer or BY_MODEL) for x, answer in answers]
        if field == "tags":
            said = [(tag, YES) for tag in value or ()]
        # An empty list is a person's "none of these", unless we wrote it.
        empty = field != "tags" and value is not None and not said and not is_ours(value)
        if empty or any(label != BY_MODEL for _, label in said):
            entry = parsed.entry(path)
            entry.path = Path(path)
            for tag, label in said:
                entry.set_label(tag, label)
            if isinstance(value, fo.Detections):
                entry.regions += _regions([x for x, answer in answers if answer == YES], entry.path)
    parsed.settle_tags()
    place_regions(parsed)
    announce(parsed)
    return Tagger.train(to_dataset(parsed), config, progress=progress)


def _regions(detections: list[Any], path: Path) -> Iterator[Region]:
    """Yield their boxes, which count in shares of the picture as the App shows it: upright."""
    try:
        frame = Frame(*upright_size(path), is_upright=True)
    except UnreadablePicture:  # training reports it
        return
    for each in detections:
        if edges := edges_of(each, frame):
            flags = [each.get_attribute_value(name, 0) for name in ("iscrowd", "difficult")]
            difficult = any(flag in (1, "1") for flag in flags)
            yield Region(each.label, str(path), frame, edges, None, difficult)

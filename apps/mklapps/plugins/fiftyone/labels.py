"""From a FiftyOne collection's labels to a tagger, and back."""

from pathlib import Path
from typing import Any, Literal

import fiftyone as fo

from mklapps.plugins.fiftyone.model import MARK, classifications
from mklvision import MklvisionError, Tagger
from mklvision.base import Config, PathLike, Progress, silent
from mklvision.labels import BY_MODEL, YES, ParsedLabels, to_dataset

LABEL_TYPES = (fo.Classification, fo.Classifications, fo.Detections, fo.Polylines)


def label_fields(samples: Any) -> list[str]:
    schema = samples.get_field_schema()
    kinds = {name: getattr(field, "document_type", None) for name, field in schema.items()}
    return ["tags", *(name for name, kind in kinds.items() if kind in LABEL_TYPES)]


def learn(
    samples: Any, field: str, config: Config | PathLike = "default",
    absent: Literal["no", "unknown"] | None = None, progress: Progress = silent,
) -> Tagger:  # fmt: skip
    """Learn from a field of classifications or objects, or from the samples' `tags`."""
    if field not in label_fields(samples):
        raise MklvisionError(
            f"{field!r} is no field of labels. Choose from {', '.join(label_fields(samples))}."
        )
    parsed = ParsedLabels(Path(field), "FiftyOne", absent == "no" if absent else field != "tags")
    for path, value in zip(_paths(samples), samples.values(field), strict=True):
        if field == "tags":
            said = [(tag, YES) for tag in value or ()]
        else:
            name = getattr(value, "_LABEL_LIST_FIELD", None)
            labels = [x for x in (value[name] if name else [value]) if x and x.label]
            said = [(x.label, BY_MODEL if MARK in x.tags else YES) for x in labels]
        by_people = any(label == YES for _, label in said)
        # An empty list is a person's "none of these", unless we wrote it.
        empty = field != "tags" and value is not None and not said and not _is_ours(value)
        if by_people or empty:
            entry = parsed.entry(path)
            entry.path = Path(path)
            for tag, label in said:
                entry.set_label(tag, label)
    parsed.settle_tags()
    return Tagger.train(to_dataset(parsed), config, progress=progress)


def apply(samples: Any, tagger: Tagger, field: str = MARK, progress: Progress = silent) -> int:
    """Write predictions to a new field, or to one of ours. Return how many samples got them.

    A sample on which a person has removed our mark from a label, or added one, stays as it is.
    """
    whole = samples._dataset  # a view may hide labels, or the field
    if whole.has_field(field):
        if getattr(whole.get_field(field), "document_type", None) is not fo.Classifications:
            raise MklvisionError(f"The field {field!r} holds something else. Name a new one.")
        old = dict(zip(*whole.values(["id", field]), strict=True))
        if any(old.values()) and not any(map(_is_ours, old.values())):
            raise MklvisionError(f"The field {field!r} holds other labels. Name a new one.")
    else:
        old = {}
    free = {
        key: path
        for key, path in zip(samples.values("id"), _paths(samples), strict=True)
        if (value := old.get(key)) is None
        or (_is_ours(value) and all(MARK in x.tags for x in value.classifications))
    }
    annotations = progress(tagger.stream(list(free.values())), "Tagging pictures", len(free))
    values = dict(zip(free, map(classifications, annotations), strict=True))
    if not whole.has_field(field):
        whole.add_sample_field(
            field, fo.EmbeddedDocumentField, embedded_doc_type=fo.Classifications
        )
    whole.set_values(field, values, key_field="id", dynamic=True)
    return sum(value is not None for value in values.values())


def to_label(samples: Any, tagger: Tagger, count: int = 100, progress: Progress = silent) -> Any:
    """Return a view of the samples whose labels would teach the most, in that order."""
    ids = dict(zip(map(Path, _paths(samples)), samples.values("id"), strict=True))
    paths = tagger.index([path for path in ids if path.is_file()], progress).to_label(count)
    return samples.select([ids[path] for path in paths], ordered=True)


def _paths(samples: Any) -> list[str]:
    if samples.media_type != "image" or samples._is_generated:
        raise MklvisionError("mklvision tags whole pictures. Choose a dataset or view of images.")
    return list(samples.values("filepath"))


def _is_ours(value: Any) -> bool:
    return getattr(value, "given_by", None) == MARK

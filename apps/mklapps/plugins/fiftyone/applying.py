"""Running a tagger over a FiftyOne collection."""

from itertools import islice
from pathlib import Path
from typing import Any

import fiftyone as fo

from mklapps.plugins.detections import placed_tags
from mklapps.plugins.fiftyone.marks import MARK, answer_in, is_ours
from mklapps.plugins.fiftyone.predictions import PLACES, classifications, places
from mklapps.plugins.fiftyone.samples import labels_in, paths_of
from mklvision import Located, MklvisionError, Tagger
from mklvision.base import Progress, silent
from mklvision.model import check_locates

_BATCH = 2000  # samples that are written at once


def apply(
    samples: Any, tagger: Tagger, field: str = MARK, progress: Progress = silent,
    boxes: bool = False,
) -> int:  # fmt: skip
    """Write predictions to new fields, or to ours. Return how many samples got them.

    A sample's field stays as it is if a person has added a label, removed our mark from one, or
    corrected a box.

    Args:
        samples: A dataset or a view of images.
        tagger: The model.
        field: The field for the `Classifications`.
        progress: Is told of the pictures.
        boxes: Whether to write `Detections` to FIELD_boxes too, and a `Heatmap` to FIELD_heatmap.
    """
    whole, kinds = samples._dataset, {field: fo.Classifications}  # a view may hide labels or fields
    if boxes:
        check_locates(tagger.model)
        kinds |= {f"{field}_{name}": kind for name, kind in PLACES.items()}
    taken = {name: _taken(whole, name, kind) for name, kind in kinds.items()}
    free = [
        (key, path)
        for key, path in zip(samples.values("id"), paths_of(samples), strict=True)
        if not all(key in keys for keys in taken.values())
    ]
    for name, kind in kinds.items():
        if not whole.has_field(name):
            whole.add_sample_field(name, fo.EmbeddedDocumentField, embedded_doc_type=kind)
    paths, tags, count = [path for _, path in free], placed_tags(tagger), 0
    results = tagger.stream_located(paths) if boxes else map(Located, tagger.stream(paths))
    pairs = zip(free, progress(results, "Tagging pictures", len(free)), strict=True)
    while batch := list(islice(pairs, _BATCH)):
        values: dict[str, dict[str, Any]] = {name: {} for name in kinds}
        for (key, _), located in batch:
            labels = {field: classifications(located.annotation)}
            if boxes:
                labels |= {f"{field}_{name}": x for name, x in places(located, tags).items()}
            for name in kinds:
                if key not in taken[name]:
                    values[name][key] = labels.get(name)
            count += located.annotation.error is None
        for name, by_id in values.items():
            whole.set_values(name, by_id, key_field="id", dynamic=True)
    return count


def _taken(dataset: Any, field: str, kind: type) -> set[str]:
    """Return the samples whose value is a person's. Refuse a field that is not ours."""
    if not dataset.has_field(field):
        return set()
    if getattr(dataset.get_field(field), "document_type", None) is not kind:
        raise MklvisionError(f"The field {field!r} holds something else. Name a new one.")
    filled = dataset.exists(field).select_fields(field)
    values = ((sample.id, sample[field]) for sample in filled)  # heat maps would fill the memory
    taken, has_ours = set(), False
    for key, value in values:
        has_ours |= is_ours(value)
        if not is_ours(value) or any(map(answer_in, labels_in(value))):
            taken.add(key)
    if taken and not has_ours:
        raise MklvisionError(f"The field {field!r} holds other labels. Name a new one.")
    return taken


def to_label(samples: Any, tagger: Tagger, count: int = 100, progress: Progress = silent) -> Any:
    """Return a view of the samples whose labels would teach the most, in that order.

    Args:
        samples: A dataset or a view of images.
        tagger: The model.
        count: How many samples to return, at most.
        progress: Is told of the pictures.
    """
    ids = dict(zip(map(Path, paths_of(samples)), samples.values("id"), strict=True))
    paths = tagger.index([path for path in ids if path.is_file()], progress).to_label(count)
    return samples.select([ids[path] for path in paths], ordered=True)

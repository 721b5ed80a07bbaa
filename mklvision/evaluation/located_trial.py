"""Locating labelled pictures in one pass, for the figures and for the report's maps."""

import heapq
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from mklvision.base.cache import Cache
from mklvision.base.errors import MklvisionError
from mklvision.base.progress import Progress
from mklvision.evaluation.places import Places, PlaceTally, summarise
from mklvision.labels.answers import NO, UNKNOWN
from mklvision.labels.boxes import in_shares
from mklvision.labels.dataset import Dataset
from mklvision.labels.hierarchy import match_tags
from mklvision.model.located import Located
from mklvision.model.locating import check_locates, locate_pictures
from mklvision.model.model import Model
from mklvision.pictures.overlay import Layer

logger = logging.getLogger(__name__)

MISTAKES = 6
"""How many of each kind the report shows for a tag."""

Layers = Mapping[tuple[Path, str], Layer]
"""By picture and tag."""


def try_places(
    model: Model, dataset: Dataset, cache: Cache, progress: Progress
) -> tuple[Places | None, Layers]:
    """Return the figures if the data has boxes, and the maps of the likely worst mistakes."""
    own = match_tags(model.tags, dataset.tags)
    boxed = {box.tag for boxes in dataset.boxes or () for box in boxes}
    if dataset.boxes is None or boxed.isdisjoint(own.values()):
        return None, {}
    try:
        check_locates(model)
    except MklvisionError as error:
        logger.info(f"The boxes are not scored. {error}")
        return None, {}
    paths = [Path(picture) for picture in dataset.pictures]
    tallies, pictures = {tag: PlaceTally() for tag in own if own[tag] in boxed}, 0
    worst: dict[tuple[str, int], list[tuple[float, int, Layer]]] = {}
    results = progress(locate_pictures(model, paths, cache, True), "Locating tags", len(paths))
    rows = zip(results, dataset.boxes, dataset.labels_for(model.tags).tolist(), strict=True)
    for row, (located, boxes, labels) in enumerate(rows):
        if located.annotation.error is not None:
            continue
        pictures += any(box.tag in own.values() and not box.difficult for box in boxes)
        for tag, label in zip(model.tags, labels, strict=True):
            if label == UNKNOWN:
                continue
            truth = [box for box in boxes if box.tag == own[tag]]
            if tag in tallies and (label == NO or not all(box.difficult for box in truth)):
                tallies[tag].add(located, tag, truth)
            heap = worst.setdefault((tag, label), [])
            rank = -label * located.annotation.probabilities[tag], -label * row
            if len(heap) < MISTAKES or rank > heap[0][:2]:
                push = heapq.heappush if len(heap) < MISTAKES else heapq.heappushpop
                push(heap, (*rank, _layer(located, tag)))
    layers = {
        (paths[abs(row)], tag): layer for (tag, _), heap in worst.items() for _, row, layer in heap
    }
    return summarise(tallies, pictures), layers


def layers_of(model: Model, wanted: Iterable[tuple[Path, str]], cache: Cache) -> Layers:
    """Return the map and the boxes for each of these pictures and tags."""
    tags: dict[Path, list[str]] = {}
    for path, tag in wanted:
        tags.setdefault(path, []).append(tag)
    results = zip(tags, locate_pictures(model, tags, cache, True) if tags else (), strict=True)
    return {
        (path, tag): _layer(located, tag)
        for path, located in results
        if located.annotation.error is None
        for tag in tags[path]
    }


def _layer(located: Located, tag: str) -> Layer:
    """A missed tag's map is faint, so each is stretched to show where it is highest."""
    heat = located.maps[tag]
    boxes = [
        (in_shares(found.box, located.size), "") for found in located.detections if found.tag == tag
    ]
    return Layer(heat / (np.max(heat) or 1), boxes)

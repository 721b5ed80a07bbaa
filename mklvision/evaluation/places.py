"""How well a model's boxes and peaks match the objects that people have marked.

Pointing is the share of pictures whose highest peak lies on an object (Zhang et al., 2016), and
CorLoc the share whose best box overlaps an object's by half (Deselaers et al., 2012). Both count
the pictures that have a box of the tag. Detection AP is that of PASCAL VOC from 2010.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

import numpy as np

from mklvision.base.cache import Cache
from mklvision.base.errors import MklvisionError
from mklvision.base.progress import Progress
from mklvision.labels.answers import NO
from mklvision.labels.boxes import Box, in_shares, overlaps
from mklvision.labels.dataset import Dataset
from mklvision.labels.hierarchy import match_tags
from mklvision.learning.metrics import Interval, average_precision, mean_interval, wilson
from mklvision.model.located import Located
from mklvision.model.locating import check_locates, locate_pictures
from mklvision.model.model import Model

logger = logging.getLogger(__name__)

_OVERLAP = 0.5


@dataclass(frozen=True)
class PlaceQuality:
    pictures: int
    """Those that have a box."""
    boxes: int
    pointing: float
    corloc: float
    ap: float
    """Of detection, at an intersection over union of 0.5."""
    pointing_interval: Interval
    corloc_interval: Interval


@dataclass(frozen=True)
class PlaceEvaluation(PlaceQuality):
    """The figures are means over `tags`."""

    tags: dict[str, PlaceQuality]
    """The tags that have a box."""


@dataclass
class PlaceTally:
    """One tag's hits and misses so far."""

    boxes: int = 0
    pointed: list[bool] = field(default_factory=list)
    boxed: list[bool] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    hits: list[bool] = field(default_factory=list)
    """For each of `scores`, whether that detection was the first to find an object."""

    def add(self, located: Located, tag: str, truth: Sequence[Box]) -> None:
        """Count a picture, all of whose objects of the tag are in `truth`."""
        found = [detection for detection in located.detections if detection.tag == tag]
        edges = np.array([in_shares(detection.box, located.size) for detection in found])
        shared = overlaps(edges, np.array([box.edges for box in truth], float))
        if counted := sum(not box.difficult for box in truth):
            self.boxes += counted
            peaks = [np.divide(best.peak, located.size) for best in found[:1]]
            self.pointed.append(any(box.contains(*peak) for peak in peaks for box in truth))
            self.boxed.append(bool((shared[:1] >= _OVERLAP).any()))
        taken = set()
        for detection, row in zip(found, shared, strict=True):
            nearest = int(row.argmax()) if (row >= _OVERLAP).any() else None
            if nearest is None or not truth[nearest].difficult:
                # A person's answer sets a detection's score, and is no merit of the model.
                share = detection.score / found[0].score if found[0].score else 1
                self.scores.append(located.annotation.probabilities[tag] * share)
                self.hits.append(nearest is not None and nearest not in taken)
                taken.add(nearest)

    def quality(self) -> PlaceQuality:
        n, hits, ap = len(self.pointed), np.array(self.hits, bool), 0.0
        if hits.any():
            ap = average_precision(np.array(self.scores), hits, "envelope")
        pointing, corloc = sum(self.pointed) / n, sum(self.boxed) / n
        recall = sum(self.hits) / self.boxes
        return PlaceQuality(
            n, self.boxes, pointing, corloc, ap * recall, wilson(pointing, n), wilson(corloc, n)
        )


def evaluate_places(
    model: Model, dataset: Dataset, cache: Cache, progress: Progress
) -> PlaceEvaluation | None:
    """Return None unless the model has maps, and the data has boxes of any of its tags."""
    spelled = match_tags(model.tags, dataset.tags)
    boxed = {box.tag for boxes in dataset.boxes or () for box in boxes if not box.difficult}
    if not (tallies := {tag: PlaceTally() for tag in spelled if spelled[tag] in boxed}):
        return None
    try:
        check_locates(model)
    except MklvisionError as error:
        logger.warning(f"The boxes are not scored. {error}")
        return None
    paths, pictures = [Path(picture) for picture in dataset.pictures], 0
    results = progress(locate_pictures(model, paths, cache, True), "Locating tags", len(paths))
    labels = dataset.labels_for(list(tallies)).tolist()
    for located, boxes, row in zip(results, dataset.boxes or (), labels, strict=True):
        if located.annotation.error is not None:
            continue
        is_counted = False
        for (tag, tally), label in zip(tallies.items(), row, strict=True):
            truth = [box for box in boxes if box.tag == spelled[tag]]
            if truth or label == NO:  # a yes with no box shows neither a hit nor a miss
                tally.add(located, tag, truth)
            is_counted |= not all(box.difficult for box in truth)
        pictures += is_counted
    tags = {tag: tally.quality() for tag, tally in tallies.items() if tally.boxes}
    return _summary(tags, pictures) if tags else None


def _summary(tags: dict[str, PlaceQuality], pictures: int) -> PlaceEvaluation:
    each = tags.values()
    pointing, corloc = [q.pointing for q in each], [q.corloc for q in each]
    return PlaceEvaluation(
        pictures,
        sum(q.boxes for q in each),
        fmean(pointing),
        fmean(corloc),
        fmean(q.ap for q in each),
        mean_interval(pointing, [q.pointing_interval for q in each]),
        mean_interval(corloc, [q.corloc_interval for q in each]),
        tags,
    )

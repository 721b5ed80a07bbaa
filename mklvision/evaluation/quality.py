"""A model's quality: expected from its held-out scores, or measured on labelled pictures."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from mklkernels.arrays import Bools, Floats, Ints
from mklvision.base.cache import Cache
from mklvision.base.errors import MklvisionError
from mklvision.base.progress import Progress
from mklvision.evaluation.places import PlaceEvaluation, evaluate_places
from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.labels.dataset import Dataset, Labels
from mklvision.labels.hierarchy import match_tags
from mklvision.learning.collection import Collection, Skipped
from mklvision.learning.metrics import (
    Interval,
    TagQuality,
    likeliest_is_right,
    mean_interval,
    share,
    tag_quality,
)
from mklvision.model.decisions import REVIEW
from mklvision.model.model import Model, Outputs
from mklvision.model.scoring import score_pictures
from mklvision.views.described import Described

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TagEvaluation(TagQuality):
    auroc: float | None
    """The chance that a picture with the tag scores above one without. None unless both occur."""


@dataclass(frozen=True)
class Evaluation:
    pictures: int
    map: float
    """The mean of `ap` over the tags that have examples; NaN if none has."""
    ap_method: str
    accuracy: float | None
    """Where every picture has exactly one tag: how often the likeliest tag is that one."""
    tags: dict[str, TagEvaluation]
    skipped: list[Skipped]
    map_interval: Interval
    accuracy_interval: Interval | None
    precision: float | None
    """Of every yes, over all tags. So are the recalls."""
    precision_interval: Interval | None
    recall: float | None
    recall_interval: Interval | None
    recall_with_review: float | None
    to_review: float
    """The share of pictures that have a tag to review."""
    unfamiliar: int
    trained_on: int
    """How many of the pictures the model learned from. With any, the figures are too good."""
    places: PlaceEvaluation | None = None
    """None unless the data has boxes or masks, and the model can locate."""


@dataclass(frozen=True)
class Trial:
    """What a model says about labelled pictures. Arrays have a row for each, and its tags."""

    scores: Floats
    too_far: Bools
    labels: Labels
    truth: Floats
    """1 or 0; for a presumed no, the chance that it is wrong."""
    groups: Ints
    paths: tuple[Path, ...] = ()
    ap_method: str = "steps"
    skipped: tuple[Skipped, ...] = ()
    unfamiliar: Bools | None = None
    trained_on: int = 0
    is_sample: bool = True
    """Whether the pictures stand for those to be tagged. Only then do they show a precision."""
    places: PlaceEvaluation | None = None

    @classmethod
    def held_out(cls, model: Model) -> Self:
        """Return the training pictures, each scored by a classifier that did not see it."""
        scores = model.learned.held_out.astype(np.float64)
        arrays = scores, model.too_far, model.calibration_labels, model.truth, model.groups
        return cls(*arrays, is_sample=model.is_sample)

    @classmethod
    def run(cls, model: Model, dataset: Dataset, cache: Cache, progress: Progress) -> Self:
        if not (matches := match_tags(dataset.tags, model.tags)):
            raise MklvisionError(
                f"The data has none of the model's tags: it has {', '.join(dataset.tags[:5])}, and "
                f"the model has {', '.join(model.tags[:5])}. Name the tags as in training."
            )
        if unknown := [tag for tag in dataset.tags if tag not in matches]:
            more = f" and {len(unknown) - 10} more" if unknown[10:] else ""
            logger.warning(f"Not scored, as the model lacks them: {', '.join(unknown[:10])}{more}.")
        collection = Collection.of(dataset, cache, progress)
        # Locating goes first: it leaves in the cache the views that scoring needs.
        places = evaluate_places(model, collection.dataset, cache, progress)
        collection, outputs = score_collection(model, collection, cache, progress)
        if seen := len(set(collection.digests) & model.labelled):
            logger.warning(
                f"The model was trained on {seen} of these {len(collection.digests)} pictures, so "
                "the figures are too good. Evaluate on other pictures."
            )
        labels = collection.dataset.labels_for(model.tags)
        if not (labels == YES).any():
            raise MklvisionError(
                "No picture here has any of the model's tags. Choose a labelled split."
            )
        names = collection.dataset.groups or [""] * len(labels)
        keys = [name or digest for name, digest in zip(names, collection.digests, strict=True)]
        return cls(
            outputs.scores, outputs.too_far, labels, (labels == YES).astype(np.float64),
            np.unique(keys, return_inverse=True)[1], tuple(collection.paths), dataset.ap_method,
            tuple(collection.skipped), outputs.unfamiliar, seen, places=places,
        )  # fmt: skip


def score_collection(
    model: Model, collection: Collection, cache: Cache, progress: Progress
) -> tuple[Collection, Outputs]:
    """Return the readable pictures, and their outputs."""
    parts = []

    def results() -> Iterator[Described]:
        for batch, outputs in score_pictures(model, collection.paths, cache):
            parts.append(outputs._replace(sketches=outputs.sketches[:, :0].copy()))
            yield from batch

    described = list(progress(results(), "Scoring pictures", len(collection.digests)))
    return collection.without_unreadable(described), Outputs.joined(parts)


def measure(model: Model, trial: Trial) -> Evaluation:
    labels, groups = trial.labels, trial.groups
    probabilities = model.probabilities(trial.scores)
    unfamiliar = np.zeros(len(labels), bool) if trial.unfamiliar is None else trial.unfamiliar
    decisions = model.decide(probabilities, trial.too_far, unfamiliar)
    tags = {}
    for t, tag in enumerate(model.tags):
        scores, own = trial.scores[:, t], labels[:, t]
        quality = tag_quality(
            scores, decisions[:, t], own, trial.truth[:, t], groups, trial.ap_method
        )
        tags[tag] = TagEvaluation(
            **vars(quality), auroc=auroc(scores[own == YES], scores[own == NO])
        )
    if not trial.is_sample:
        tags = {tag: replace(q, precision=None, precision_interval=None) for tag, q in tags.items()}
    aps = [q.ap for q in tags.values() if q.ap is not None]
    intervals = [q.ap_interval for q in tags.values() if q.ap_interval is not None]
    positive, said_yes = labels == YES, (decisions == YES) & (labels != UNKNOWN)
    pairs = groups[:, None] * len(tags) + np.arange(len(tags))
    taught = labels.any(axis=1)  # the others only stand for the collection
    right = likeliest_is_right(model.tags, probabilities[taught], labels[taught]) if aps else None
    accuracy = (None, None) if right is None else share(right, groups[taught])
    claimed = said_yes & trial.is_sample
    return Evaluation(
        int(taught.sum()) if not trial.paths else len(labels),
        float(np.mean(aps)) if aps else math.nan, trial.ap_method, accuracy[0], tags,
        list(trial.skipped), mean_interval(aps, intervals) if aps else (0.0, 1.0), accuracy[1],
        *share(trial.truth[claimed], pairs[claimed]),
        *share(said_yes[positive], pairs[positive]),
        share((decisions != NO)[positive], pairs[positive])[0],
        share((decisions == REVIEW).any(axis=1), groups)[0] or 0.0,
        int(unfamiliar.sum()), trial.trained_on, trial.places,
    )  # fmt: skip


def auroc(positives: Floats, negatives: Floats) -> float | None:
    """Return the area under the ROC curve, from the scores of each side. A tie counts half."""
    if not len(positives) or not len(negatives):
        return None
    ordered = np.sort(negatives)
    below = np.searchsorted(ordered, positives, "left")
    up_to = np.searchsorted(ordered, positives, "right")
    return float((below + up_to).mean() / (2 * len(negatives)))

"""A model's quality: expected from its held-out scores, or measured on labelled pictures."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from mklkernels.arrays import Floats
from mklvision.cache import Cache
from mklvision.datasets import NO, YES, Dataset
from mklvision.datasets.dataset import Labels
from mklvision.errors import MklvisionError
from mklvision.evaluation.metrics import TagQuality, tag_quality
from mklvision.progress import Progress
from mklvision.tagger.annotation import score_pictures
from mklvision.tagger.collection import Collection, Skipped
from mklvision.tagger.model import Model

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    pictures: int
    map: float
    """The mean of `ap` over the tags that have examples."""
    ap_method: str
    accuracy: float | None
    """Where every picture has exactly one tag: how often the likeliest tag is that one."""
    tags: dict[str, TagQuality]
    skipped: list[Skipped]


def expected_quality(model: Model) -> Evaluation:
    labels = model.labels if model.complete else np.where(model.labels == YES, YES, NO)
    return _measure(model, model.learned.held_out, labels, "steps", [])


def evaluate(model: Model, dataset: Dataset, cache: Cache, progress: Progress) -> Evaluation:
    if not any(tag in model.tags for tag in dataset.tags):
        raise MklvisionError(
            f"The data has none of the model's tags: it has {', '.join(dataset.tags[:5])}, and the "
            f"model has {', '.join(model.tags[:5])}. Name the tags as they were named in training."
        )
    if strangers := [tag for tag in dataset.tags if tag not in model.tags]:
        logger.warning(f"Not scored, as the model does not know them: {', '.join(strangers)}.")
    collection = Collection.of(dataset, cache, progress)
    stream = score_pictures(model, collection.paths, cache)
    described, scores = [], []
    for result, row in progress(stream, "Scoring pictures", len(collection.digests)):
        described.append(replace(result, views={}))
        scores += [] if row is None else [row]
    collection = collection.without_unreadable(described)
    if seen := len(set(collection.digests) & set(model.digests)):
        logger.warning(
            f"The model was trained on {seen} of these {len(scores)} pictures, so the figures are "
            "too good. Evaluate on other pictures."
        )
    labels = collection.dataset.labels_for(model.tags)
    if not (labels == YES).any():
        raise MklvisionError(
            "No picture here has any of the model's tags. Choose a labelled split."
        )
    return _measure(model, np.array(scores), labels, dataset.ap_method, collection.skipped)


def _measure(
    model: Model, scores: Floats, labels: Labels, method: str, skipped: list[Skipped]
) -> Evaluation:
    probabilities = model.probabilities(scores)
    said_yes = probabilities >= model.config.decisions.yes
    tags = {
        tag: tag_quality(scores[:, t], said_yes[:, t], labels[:, t], method)
        for t, tag in enumerate(model.tags)
    }
    positive = labels == YES
    accuracy = None
    if (positive.sum(axis=1) == 1).all() and len(model.tags) > 1:
        accuracy = float((probabilities.argmax(axis=1) == positive.argmax(axis=1)).mean())
    mean = float(np.mean([quality.ap for quality in tags.values() if quality.ap is not None]))
    return Evaluation(len(scores), mean, method, accuracy, tags, skipped)

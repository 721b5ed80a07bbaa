"""A tag as it stands: its labels, what they taught, and what that says of each picture."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from mklkernels.arrays import Bools, Floats, Ints
from mklvision.base.settings import Config
from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.labels.dataset import Labels
from mklvision.learning.active import select_batch
from mklvision.model.decisions import REVIEW
from mklvision.workspace.classifier import TagClassifier, column_of
from mklvision.workspace.estimates import Estimate
from mklvision.workspace.space import FeatureSpace

_AUDITED = 8  # one picture in this many is drawn at random from the yeses, and one from the rest


class Explanation(NamedTuple):
    views: dict[str, float]
    """How far each view moves the score from that of an average picture."""
    examples: list[tuple[str, float]]
    """Labelled pictures by hash, with how far each moves it: upward first, downward last."""


@dataclass(frozen=True)
class Tag:
    name: str
    said: dict[str, int]
    """People's labels by the picture's hash, also for pictures that are not in the space."""
    space: FeatureSpace
    labels: Labels
    classifier: TagClassifier | None
    """None until there is an example."""
    scores: Floats
    estimate: Estimate | None
    """None until there are enough of both yes and no to cross-validate."""

    @classmethod
    def learn(
        cls,
        name: str,
        said: dict[str, int],
        space: FeatureSpace,
        config: Config,
        old: "Tag | None" = None,
    ) -> Self:
        """`old` is the tag as it last stood. If only the space has grown, its classifier serves."""
        labels = column_of(space, said)
        if (
            old is not None
            and old.classifier is not None
            and old.space.mapping is space.mapping
            and np.array_equal(np.trim_zeros(old.labels, "b"), np.trim_zeros(labels, "b"))
        ):
            classifier: TagClassifier | None = old.classifier
        else:
            classifier = TagClassifier.fit(space, labels, config.training)
        scores, estimate = (
            np.zeros(len(space)) if classifier is None else classifier.scores(space.X),
            None,
        )
        if classifier is not None and classifier.held_out:
            estimate = Estimate.of(name, space, classifier, scores, labels, config.decisions)
        return cls(name, said, space, labels, classifier, scores, estimate)

    def count(self, label: int) -> int:
        return list(self.said.values()).count(label)

    @cached_property
    def decisions(self) -> Labels:
        """People's labels, and the model's decisions for the other pictures."""
        own = np.full(len(self.labels), NO) if self.estimate is None else self.estimate.decisions
        return np.where(self.labels == UNKNOWN, own, self.labels).astype(np.int8)

    def suggestions(self, free: Bools, count: int, rng: np.random.Generator) -> Ints:
        """Return pictures to label next, the likeliest first."""
        if self.classifier is None:
            return np.zeros(0, np.int64)
        free, drawn = free & (self.labels == UNKNOWN), []
        if self.estimate is not None:
            for among in (self.decisions == YES, self.decisions != YES):
                drawn += rng.permutation(np.flatnonzero(free & among))[: count // _AUDITED].tolist()
            free[drawn] = False
        alike, examples = partial(self.space.directions, self.classifier.weights), self.count(YES)
        selected = select_batch(
            alike, self.scores[:, None], np.array([examples]), free, count - len(drawn)
        )
        rows = np.array([*selected, *drawn], np.int64)
        return rows[np.argsort(-self.scores[rows])]

    def doubts(self) -> Floats:
        """For each picture to review, how near its probability is to a half; else 0."""
        if self.estimate is None:
            return np.zeros(len(self.labels))
        p = self.estimate.probabilities
        return np.where(self.decisions == REVIEW, np.minimum(p, 1 - p), 0)

    def suspicions(self) -> Floats:
        """For each labelled picture, the held-out probability that its label is wrong; else 0."""
        if self.estimate is None:
            return np.zeros(len(self.labels))
        p = self.estimate.probabilities
        return np.select([self.labels == YES, self.labels == NO], [1 - p, p], 0)

    def explain(self, features: Floats) -> Explanation:
        classifier, space = self.classifier, self.space
        if classifier is None:
            return Explanation({}, [])
        features = features - space.centre
        parts = [float(part.sum()) for part in space.by_view(features * classifier.plane)]
        rows = [space.rows[digest] for digest in classifier.digests]
        pulls = classifier.beta * (
            (space.X[rows] - space.centre) @ (features * space.spread(classifier.weights))
        )
        # An example counts by being like the picture, not by being unlike it.
        alike = np.flatnonzero((pulls * classifier.beta > 0) & (self.labels[rows] != UNKNOWN))
        ranked = [
            (classifier.digests[i], float(pulls[i])) for i in alike[np.argsort(-pulls[alike])]
        ]
        return Explanation(dict(zip(space.views, parts, strict=True)), ranked)

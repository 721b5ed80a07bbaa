"""A tag as it stands: its labels, what they taught, and what that says of each picture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from mklkernels.arrays import Bools, Floats, Ints
from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.labels.dataset import Labels
from mklvision.labels.hierarchy import raise_parents
from mklvision.learning.active import select_batch
from mklvision.learning.metrics import Interval, wilson
from mklvision.model.calibration import sigmoid
from mklvision.model.cues import MKL, NAME
from mklvision.model.decisions import REVIEW, DecisionPolicy
from mklvision.model.parameters import Basis
from mklvision.workspace.classifier import TagClassifier, column_of
from mklvision.workspace.space import FeatureSpace

_AUDITED = 8  # one picture in this many is drawn at random from the yeses, and one from the rest
_GOOD_RECALL, _SLACK = 0.8, 0.1


class Estimate(NamedTuple):
    """How good a tag is on the collection, by people's labels and else by its probabilities.

    The figures err on the low side, and nothing shows by how much, so their intervals end at 1.
    """

    precision: float | None
    """None while no picture gets a yes."""
    precision_interval: Interval | None
    recall: float
    recall_interval: Interval
    is_good: bool
    """Whether the labels show that more teaching would gain little."""


class Explanation(NamedTuple):
    views: dict[str, float]
    """How far each view, and the name, moves the score from that of an average picture."""
    examples: list[tuple[str, float]]
    """Labelled pictures by hash, with how far each moves it: upward first, downward last."""


@dataclass(frozen=True)
class Tag:
    name: str
    said: dict[str, int]
    """People's labels by the picture's hash, also for pictures that are not in the space."""
    space: FeatureSpace
    labels: Labels
    classifier: TagClassifier
    names: Floats
    """A column with its name's score for each picture; no column if names are not read."""
    scores: Floats
    probabilities: Floats
    guesses: Labels
    """The model's decisions, whatever people have said."""

    @classmethod
    def learn(
        cls,
        name: str,
        said: dict[str, int],
        space: FeatureSpace,
        names: Floats,
        old: Tag | None = None,
    ) -> Self:
        """`old` is the tag as it last stood. If only the space has grown, its classifier serves."""
        labels = column_of(space, said)
        if (
            old is not None
            and old.space.mapping is space.mapping
            and len(old.space) >= min(len(space), 2 * len(old.classifier.rows))
            and np.array_equal(np.trim_zeros(old.labels, "b"), np.trim_zeros(labels, "b"))
        ):
            classifier = old.classifier
        else:
            classifier = TagClassifier.fit(name, space, labels, names)
        scores = classifier.scores(space.X, names)
        return cls(name, said, space, labels, classifier, names, scores, scores, labels).given([])

    def given(self, children: Sequence[Tag]) -> Self:
        """Return it with the probabilities and decisions that it has beside the tags below it."""
        family: list[Tag] = [self, *children]
        tags = [tag.name for tag in family]
        basis = np.concatenate([tag.classifier.learned.basis for tag in family])
        leeway = np.concatenate([tag.classifier.learned.leeway for tag in family])
        policy = DecisionPolicy.from_goals(self.space.config.decisions, tags, basis, leeway)
        p = raise_parents(sigmoid(np.column_stack([tag.scores for tag in family])), tags)
        return replace(self, probabilities=p[:, 0], guesses=policy.decide(p, p > 1)[:, 0])

    @property
    def can_tag(self) -> bool:
        """Whether it has examples enough, or a name that fits them, to give a yes."""
        return bool(self.classifier.learned.basis[0] != Basis.NOTHING)

    @cached_property
    def estimate(self) -> Estimate | None:
        """None until people have given enough of both yes and no.

        Labelled pictures were chosen for their scores, which leaves the chance of a yes at each
        score as it is. So each counts with its held-out score and its label, and every other
        picture with its probability. The random pictures in each batch keep that true where
        active learning never looks.
        """
        config, own, known = self.space.config, self.classifier, self.labels != UNKNOWN
        if min((self.labels == label).sum() for label in (YES, NO)) < config.training.min_examples:
            return None
        scores = self.scores.copy()
        scores[own.rows] = own.learned.held_out[:, 0]
        fair = replace(self, scores=scores).given([])
        truth, yes = np.where(known, self.labels == YES, fair.probabilities), fair.guesses == YES
        recall = float(truth[yes].sum() / truth.sum())
        recall_interval = wilson(recall, (self.labels == YES).sum())[0], 1.0
        if not (known & yes).any():
            return Estimate(None, None, recall, recall_interval, False)
        precision, goal = float(truth[yes].mean()), config.decisions.tags.get(self.name)
        interval = wilson(precision, (known & yes).sum())[0], 1.0
        least = ((goal and goal.precision) or config.decisions.precision) - _SLACK
        is_good = interval[0] >= least and recall >= _GOOD_RECALL
        return Estimate(precision, interval, recall, recall_interval, is_good)

    def count(self, label: int) -> int:
        return list(self.said.values()).count(label)

    @cached_property
    def decisions(self) -> Labels:
        """People's labels, and the model's decisions for the other pictures."""
        return np.where(self.labels == UNKNOWN, self.guesses, self.labels).astype(np.int8)

    def suggestions(self, free: Bools, count: int, rng: np.random.Generator) -> Ints:
        """Return pictures to label next, the likeliest first."""
        if not (self.can_tag or self.classifier.beta.any()):
            return np.zeros(0, np.int64)
        free, drawn = free & (self.labels == UNKNOWN), []
        if self.can_tag:
            for among in (self.decisions == YES, self.decisions != YES):
                drawn += rng.permutation(np.flatnonzero(free & among))[: count // _AUDITED].tolist()
            free[drawn] = False
        alike, examples = partial(self.space.directions, self.classifier.weights), self.count(YES)
        selected = select_batch(
            alike, self.probabilities[:, None], np.array([examples]), free, count - len(drawn)
        )
        rows = np.array([*selected, *drawn], np.int64)
        return rows[np.argsort(-self.scores[rows])]

    def doubts(self) -> Floats:
        """For each picture to review, how near its probability is to a half; else 0."""
        p = self.probabilities
        return np.where((self.decisions == REVIEW) & self.can_tag, np.minimum(p, 1 - p), 0)

    def explain(self, features: Floats, digest: str = "") -> Explanation:
        """Explain a picture's score. The name's part needs the `digest` of one in the space."""
        classifier, space = self.classifier, self.space
        mix, rows = classifier.learned.mix[:, 0], classifier.rows
        features = (features - space.centre) * mix[MKL]
        parts = [float(part.sum()) for part in space.by_view(features * classifier.plane)]
        views = dict(zip(space.views, parts, strict=True))
        if mix[NAME] and digest in space.rows:
            views["name"] = float(
                mix[NAME] * (self.names[space.rows[digest], 0] - self.names.mean())
            )
        pulls = classifier.beta * (
            (space.X[rows] - space.centre) @ (features * space.spread(classifier.weights))
        )
        # An example counts by being like the picture, not by being unlike it.
        alike = np.flatnonzero((pulls * classifier.beta > 0) & (classifier.labels != UNKNOWN))
        ranked = alike[np.argsort(-pulls[alike])]
        return Explanation(views, [(space.digests[rows[i]], float(pulls[i])) for i in ranked])

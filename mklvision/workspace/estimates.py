"""How good a tag is on the whole collection, though its labelled pictures are no fair sample.

They were chosen for their scores, which leaves the chance of a yes at each score as it is. So a
sigmoid is fitted to them, and then every picture counts once: a labelled one with its held-out
score and its label, any other with its score and its probability. A few random pictures in each
batch keep the sigmoid true where active learning never looks.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mklkernels.arrays import Floats
from mklvision.base.settings import DecisionSettings, Goal
from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.labels.dataset import Labels
from mklvision.learning.metrics import Interval, wilson
from mklvision.model.calibration import calibrate_one, sigmoid
from mklvision.model.decisions import DecisionPolicy
from mklvision.workspace.classifier import TagClassifier
from mklvision.workspace.space import FeatureSpace

_USUAL, _SPREAD = np.array([7.0, 0.5]), np.array([2.0, 1.5])  # of a sigmoid's slope and offset
_GOOD_RECALL, _SLACK = 0.8, 0.1


@dataclass(frozen=True)
class Estimate:
    sigmoid: Floats
    policy: DecisionPolicy
    probabilities: Floats
    """For each picture; for a labelled one, as if it were not."""
    decisions: Labels
    """The model's, from those probabilities."""
    precision: float | None
    """None while no picture gets a yes."""
    precision_interval: Interval | None
    recall: float
    recall_interval: Interval
    is_good: bool
    """Whether the labels show that more teaching would gain little."""

    @classmethod
    def of(
        cls,
        tag: str,
        space: FeatureSpace,
        classifier: TagClassifier,
        scores: Floats,
        labels: Labels,
        goals: DecisionSettings,
    ) -> Self:
        rows = np.array([space.rows[digest] for digest in classifier.held_out])
        scores = scores.copy()
        scores[rows] = list(classifier.held_out.values())
        line = calibrate_one(scores[rows], labels[rows], _USUAL, _SPREAD)
        p = sigmoid(line[0] * scores + line[1])
        truth = np.where(labels == UNKNOWN, p, labels == YES)
        own = goals.tags.get(tag, Goal())
        goal = Goal(precision=own.precision or goals.precision, recall=own.recall or goals.recall)
        known, alone = np.full((len(p), 1), NO, np.int8), np.zeros((1, 1), bool)
        settings = DecisionSettings(tags={tag: goal})
        policy = DecisionPolicy.fit(
            settings, [tag], p[:, None], known, truth[:, None], alone, np.ones(1)
        )
        decisions = policy.decide(p[:, None], np.zeros((len(p), 1), bool))[:, 0]
        yes = decisions == YES
        precision = float(truth[yes].mean()) if yes.any() else None
        recall = float(truth[yes].sum() / truth.sum())
        interval = (
            None if precision is None else wilson(precision, max((labels[yes] != UNKNOWN).sum(), 1))
        )
        is_good = (
            interval is not None
            and interval[0] >= (goal.precision or 1) - _SLACK
            and recall >= _GOOD_RECALL
        )
        return cls(
            line,
            policy,
            p,
            decisions,
            precision,
            interval,
            recall,
            wilson(recall, (labels == YES).sum()),
            is_good,
        )

    def judge(self, score: float) -> tuple[float, int]:
        """Return the probability and the decision for a new picture."""
        p = sigmoid(np.array([[self.sigmoid[0] * score + self.sigmoid[1]]]))
        return float(p[0, 0]), int(self.policy.decide(p, p > 1)[0, 0])

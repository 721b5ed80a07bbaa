"""From probabilities to yes, review and no, by what the held-out pictures support."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mklkernels.arrays import Bools, Floats, Ints
from mklvision.base.settings import DecisionSettings, Goal
from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.labels.dataset import Labels
from mklvision.labels.hierarchy import lineage, match_tags, raise_parents
from mklvision.model.parameters import MARGINAL_ERRORS, Basis

REVIEW = UNKNOWN
WORDS = {YES: "yes", REVIEW: "review", NO: "no"}

_LEAST_YES = 0.5  # a tag's good pictures do not excuse one that is more likely wrong
_MOST_DOUBT = 0.45  # from here a picture is reviewed, even if the recall could do without it
_LEAST_REVIEW = 0.01
_LEAST_SHOWN = 0.4
_PRIOR = 20  # the sigmoid's own estimate counts as this many held-out pictures
_MARGINAL_MISSES = 2  # for a recall of 0.95, reviewing ends at a probability of 0.1


@dataclass(frozen=True)
class DecisionPolicy:
    """A tag that is no yes is reviewed from `review`, or if the picture is doubtful from `least`.

    A picture is doubtful if such tags' probabilities add up to `doubt`. A person's time goes into
    opening the picture, so that finds more for it than a threshold for each tag would.
    """

    yes: Floats
    review: Floats
    least: Floats
    doubt: float
    exclusive: Bools
    tags: Sequence[str]

    @classmethod
    def fit(
        cls,
        settings: DecisionSettings,
        tags: Sequence[str],
        probabilities: Floats,
        labels: Labels,
        truth: Floats,
        exclusive: Bools,
        coverage: Floats,
        reviewed: Bools | None = None,
        basis: Ints | None = None,
        leeway: Floats | None = None,
    ) -> Self:
        """Fit to held-out `probabilities`. `truth` is 1 or 0, or between for a label in doubt.

        `reviewed` marks the tags whose labels include answers to doubtful pictures. If a tag's
        `basis` is a prior, its thresholds follow from the goals and its `leeway` alone.
        """
        goals = {own: settings.tags[n] for n, own in match_tags(settings.tags, tags).items()}
        yes, review = np.full(len(tags), np.inf), np.full(len(tags), _LEAST_YES)
        shared = np.zeros(len(tags), bool)
        for t, tag in enumerate(tags):
            known, goal = labels[:, t] != UNKNOWN, goals.get(tag, Goal())
            p, z = probabilities[known, t], truth[known, t]
            precision, recall = goal.precision, goal.recall
            held_out = basis is None or basis[t] == Basis.HELD_OUT
            if settings.yes is not None and precision is None:
                yes[t] = settings.yes
            elif basis is not None and leeway is not None and basis[t] == Basis.PRIOR:
                wanted = precision or settings.precision
                yes[t] = max(1 - leeway[t] * (1 - wanted), min(_LEAST_YES, wanted))
            elif held_out and (labels[:, t] == NO).any():  # examples alone show no precision
                # The fewer of a tag's pictures are labelled, the less the labels show its errors.
                errors = (1 - (precision or settings.precision)) * max(coverage[t], _LEAST_SHOWN)
                yes[t] = _yes_threshold(p, z, 1 - errors)
                # People answer the doubtful pictures, which understates a collection's precision.
                if reviewed is not None and reviewed[t]:
                    yes[t] = min(yes[t], max(1 - MARGINAL_ERRORS * errors, _LEAST_YES))
            if settings.review is not None and recall is None:
                review[t] = settings.review
            elif not held_out:
                review[t] = min(_MARGINAL_MISSES * (1 - (recall or settings.recall)), _LEAST_YES)
            elif recall is not None:
                review[t] = _review_threshold(p, z, recall)
            else:
                shared[t] = True
        least, doubt = _doubt_threshold(
            probabilities[:, shared], (labels == YES)[:, shared], yes[shared], settings.recall
        )
        related = np.eye(len(tags), dtype=bool)
        for child, parent in lineage(tags):
            related[child, parent] = related[parent, child] = True
        if settings.exclusive is not None:
            exclusive = ~related & settings.exclusive
        return cls(yes, review, np.where(shared, least, np.inf), doubt, exclusive, tags)

    @classmethod
    def from_goals(
        cls, settings: DecisionSettings, tags: Sequence[str], basis: Ints, leeway: Floats
    ) -> Self:
        """Return what `fit` does, for tags that do not rest on held-out pictures."""
        none, apart = np.zeros((0, len(tags))), np.zeros((len(tags), len(tags)), bool)
        return cls.fit(
            settings,
            tags,
            none,
            none.astype(np.int8),
            none,
            apart,
            np.ones(len(tags)),
            None,
            basis,
            leeway,
        )

    def decide(self, probabilities: Floats, too_far: Bools) -> Labels:
        """Return YES, REVIEW or NO, shape (n_pictures, n_tags). `too_far` forbids a yes."""
        sure = probabilities >= self.yes
        yes = sure & ~too_far
        if self.exclusive.any():
            for row in np.flatnonzero(yes.sum(axis=1) > 1):
                for t in sorted(np.flatnonzero(yes[row]), key=lambda t: -probabilities[row, t]):
                    if yes[row, t]:
                        yes[row] &= ~self.exclusive[t]
        yes = raise_parents(yes, self.tags)
        possible = ~yes & (probabilities >= self.least)
        doubtful = (probabilities * possible).sum(axis=1, keepdims=True) >= self.doubt
        review = sure | (probabilities >= self.review) | (possible & doubtful)
        return np.where(yes, YES, np.where(review, REVIEW, NO)).astype(np.int8)


def _yes_threshold(probabilities: Floats, truth: Floats, precision: float) -> float:
    """Return the least probability whose pictures reach `precision`, by sigmoid and by count."""
    order, floor = np.argsort(-probabilities, kind="stable"), min(_LEAST_YES, precision)
    p, count = probabilities[order], np.arange(1, len(order) + 1)
    expected = np.cumsum(p) / count
    counted = (np.cumsum(truth[order]) + _PRIOR * expected) / (count + _PRIOR)
    enough = np.flatnonzero((np.minimum(expected, counted) >= precision) & (p >= floor))
    if not len(enough):
        return np.inf if p[0] >= precision else precision
    last, following = np.append(p, 0)[[enough[-1], enough[-1] + 1]]
    return float(max((last + following) / 2, floor))


def _review_threshold(probabilities: Floats, truth: Floats, recall: float) -> float:
    """Return the highest probability that keeps `recall` of one tag's examples."""
    order = np.argsort(-probabilities, kind="stable")
    p = probabilities[order]
    counted = (np.cumsum(truth[order]) + _PRIOR * np.cumsum(p) / p.sum()) / (truth.sum() + _PRIOR)
    enough = np.flatnonzero(counted >= recall)
    return min(float(p[enough[0]]), _MOST_DOUBT) if len(enough) and recall < 1 else 0.0


def _doubt_threshold(
    probabilities: Floats, positive: Bools, yes: Floats, recall: float
) -> tuple[float, float]:
    """Return `least` and `doubt` that keep `recall` of these tags' examples together."""
    if recall == 1 or not (n := positive.sum()):
        return 0.0, 0.0
    # One standard error more, so that new pictures usually reach it too.
    spare = max(1 - recall - np.sqrt(recall * (1 - recall) / n), (1 - recall) / 2)
    least = min(_LEAST_REVIEW, float(np.quantile(probabilities[positive], spare / 2)))
    possible = (probabilities < yes) & (probabilities >= least)
    doubts = (probabilities * possible).sum(axis=1, keepdims=True)
    needed = np.where(probabilities >= yes, np.inf, doubts * possible)[positive]
    return least, min(float(np.quantile(needed, spare, method="lower")), _MOST_DOUBT)

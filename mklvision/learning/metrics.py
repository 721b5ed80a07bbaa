"""How well scores and decisions match labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mklkernels.arrays import Bools, Floats, Ints
from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.labels.dataset import Labels
from mklvision.labels.hierarchy import lineage
from mklvision.model.exclusion import are_classes

Interval = tuple[float, float]
"""A 95% confidence interval."""

_Z = 1.959964


@dataclass(frozen=True)
class TagQuality:
    """A figure is None where it is undefined: with no examples, or for precision with no yes."""

    examples: int
    ap: float | None
    precision: float | None
    recall: float | None
    recall_with_review: float | None
    ap_interval: Interval | None
    precision_interval: Interval | None
    recall_interval: Interval | None


def precision_curve(scores: Floats, positive: Bools | Floats) -> tuple[Floats, Floats]:
    """Return the examples found, and the precision, at each distinct score from the highest."""
    order = np.argsort(-scores)
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
    found = np.cumsum(positive[order], dtype=np.float64)[ends]
    return found, found / (ends + 1)


def average_precision(scores: Floats, positive: Bools | Floats, method: str = "steps") -> float:
    """Return the average precision. Pictures with equal scores are taken together.

    "steps" is the mean precision at each positive, as in scikit-learn. The other two first raise
    each precision to the best at any higher recall: "envelope" is the area under that (VOC from
    2010), and "11-point" its mean at recalls 0, 0.1, ... 1 (VOC until 2009).
    """
    found, precision = precision_curve(scores, positive)
    if method != "steps":
        precision = np.maximum.accumulate(precision[::-1])[::-1]
    if method == "11-point":
        return float(precision[np.searchsorted(10 * found, np.arange(11) * found[-1])].mean())
    return float(precision @ np.diff(found, prepend=0) / found[-1])


def tag_quality(
    scores: Floats, decisions: Labels, labels: Labels, truth: Floats, groups: Ints, method: str
) -> TagQuality:
    """Measure one tag on the pictures whose label is known.

    `truth` is 1 or 0, or for a presumed no the chance that it is wrong.
    """
    known = labels != UNKNOWN
    scores, decisions, truth, groups = scores[known], decisions[known], truth[known], groups[known]
    positive, said_yes = labels[known] == YES, decisions == YES
    precision = share(truth[said_yes], groups[said_yes])
    recall = share(said_yes[positive], groups[positive])
    with_review = share((decisions != NO)[positive], groups[positive])
    ap = ap_interval = None
    if positive.any():
        ap = average_precision(scores, truth, method)
        ap_interval = wilson(ap, independent(groups[positive]))
    return TagQuality(
        int(positive.sum()), ap, precision[0], recall[0], with_review[0],
        ap_interval, precision[1], recall[1],
    )  # fmt: skip


def share(hits: Floats | Bools, groups: Ints) -> tuple[float | None, Interval | None]:
    """Return the mean and its interval, or None for both if there is nothing to count."""
    if not len(hits):
        return None, None
    return float(hits.mean()), wilson(float(hits.mean()), independent(groups))


def independent(groups: Ints) -> float:
    """Return how many independent pictures these are worth, if a group's all fare alike."""
    sizes = np.unique(groups, return_counts=True)[1]
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def wilson(value: float, n: float) -> Interval:
    """Return the 95% interval of a share of n (Wilson, 1927)."""
    middle = (n * value + _Z**2 / 2) / (n + _Z**2)
    half = _Z * math.sqrt(max(n * value * (1 - value), 0) + _Z**2 / 4) / (n + _Z**2)
    return max(0.0, min(middle - half, value)), min(1.0, max(middle + half, value))


def mean_interval(values: Sequence[float], intervals: Sequence[Interval]) -> Interval:
    """Return the interval of a mean of independent figures, from theirs."""
    below, above = np.linalg.norm(np.array(intervals).T - values, axis=1) / len(values)
    return float(np.mean(values) - below), float(np.mean(values) + above)


def percent(value: float | None, interval: Interval | None = None) -> str:
    """Return a figure as people read it, such as 91.3% (85–95)."""
    if value is None:
        return "-"
    span = f" ({math.floor(100 * interval[0])}–{math.ceil(100 * interval[1])})" if interval else ""
    return f"{100 * value:.1f}%{span}"


def likeliest_is_right(tags: list[str], probabilities: Floats, labels: Labels) -> Bools | None:
    """For each picture, if all have exactly one tag. A parent yields to its children."""
    if not are_classes(labels, tags, 1.0):
        return None
    leaves = np.setdiff1d(np.arange(len(tags)), [parent for _, parent in lineage(tags)])
    if not (labels[:, leaves] == YES).any(axis=1).all():
        return None
    likeliest = leaves[probabilities[:, leaves].argmax(axis=1)]
    return np.asarray(labels[np.arange(len(labels)), likeliest] == YES)

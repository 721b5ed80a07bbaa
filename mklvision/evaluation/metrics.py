"""How well scores and decisions match labels."""

from dataclasses import dataclass

import numpy as np

from mklkernels.arrays import Bools, Floats
from mklvision.datasets import UNKNOWN, YES
from mklvision.datasets.dataset import Labels


@dataclass(frozen=True)
class TagQuality:
    """A figure is None where it is undefined: with no examples, or for precision with no yes."""

    examples: int
    ap: float | None
    precision: float | None
    recall: float | None


def average_precision(scores: Floats, positive: Bools, method: str = "steps") -> float:
    """Return the average precision. Pictures with equal scores are taken together.

    "steps" is the mean precision at each positive, as in scikit-learn. The other two first raise
    each precision to the best at any higher recall: "envelope" is the area under that (VOC from
    2010), and "11-point" its mean at recalls 0, 0.1, ... 1 (VOC until 2009).
    """
    order = np.argsort(-scores)
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
    found = np.cumsum(positive[order])[ends]
    precision = found / (ends + 1)
    if method != "steps":
        precision = np.maximum.accumulate(precision[::-1])[::-1]
    if method == "11-point":
        return float(precision[np.searchsorted(10 * found, np.arange(11) * found[-1])].mean())
    return float(precision @ np.diff(found, prepend=0) / found[-1])


def tag_quality(scores: Floats, said_yes: Bools, labels: Labels, method: str) -> TagQuality:
    """Measure one tag on the pictures whose label is known."""
    known = labels != UNKNOWN
    scores, said_yes, positive = scores[known], said_yes[known], labels[known] == YES
    examples, right = int(positive.sum()), int((said_yes & positive).sum())
    return TagQuality(
        examples,
        ap=average_precision(scores, positive, method) if examples else None,
        precision=right / int(said_yes.sum()) if said_yes.any() else None,
        recall=right / examples if examples else None,
    )

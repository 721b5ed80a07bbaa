"""Which pictures to label next.

The most uncertain ones do no better than chance: they are much alike, and few are examples. So the
advice leans to likely examples, favours the tags that have few, and spreads a batch out.
"""

import numpy as np

from mklkernels.arrays import Bools, Floats, Ints
from mklvision.tagger.calibration import sigmoid
from mklvision.teaching.space import Space

_SLOPE, _MIDDLE = 7.0, -0.3  # a fixed sigmoid: with a few examples, none can be fitted
_LEANING = 0.6  # 1 would be plain uncertainty
_REPULSION = 1.5
_CANDIDATES, _SURVEYED = 15, 1024  # for each picture of a batch; and for a varied sample


def advise(
    space: Space, scores: Floats, examples: Ints, weights: Floats, free: Bools, count: int
) -> Ints:
    """Return up to `count` of the `free` pictures, the most useful first.

    `scores` have shape (n_pictures, n_tags), `examples` counts each tag's, and `weights` are the
    views'.
    """
    rows, examples = np.flatnonzero(free), np.maximum(examples, 1).astype(np.float64)
    p = sigmoid(_SLOPE * (scores[rows] - _MIDDLE))
    gains = p * (1 - p) ** _LEANING
    if len(rows) > (most := _CANDIDATES * count * min(scores.shape[1], 3)):
        best = np.argpartition(-(gains @ (1 / examples)), most)[:most]
        rows, p, gains = rows[best], p[best], gains[best]
    directions, left = space.directions(space.X[rows], weights), np.ones(len(rows))
    chosen: list[int] = []
    for _ in range(min(count, len(rows))):
        worth = gains @ (1 / examples) * left
        worth[chosen] = -1
        chosen.append(pick := int(worth.argmax()))
        examples += p[pick]
        left *= np.clip(1 - _REPULSION * directions @ directions[pick], 1e-3, 1)
    return rows[chosen]


def varied(space: Space, free: Bools, count: int, rng: np.random.Generator) -> Ints:
    """Return pictures that stand for as much of the collection as they can, typical ones first."""
    rows = rng.permutation(np.flatnonzero(free))[:_SURVEYED]
    directions = space.directions(space.X[rows], space.prior)
    likeness, covered = np.maximum(directions @ directions.T, 0), np.zeros(len(rows), np.float32)
    chosen: list[int] = []
    for _ in range(min(count, len(rows))):
        gains = np.maximum(likeness - covered, 0).sum(axis=1)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, likeness[chosen[-1]])
    return rows[chosen]

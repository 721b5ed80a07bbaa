"""Active learning: which pictures to label next.

The most uncertain ones do little better than chance: they are much alike, and few are examples. So
the selection leans to likely examples, favours the tags that have few, and spreads a batch out.
"""

from collections.abc import Callable

import numpy as np

from mklkernels.arrays import Bools, Floats, Ints, unit_rows

_LEANING = 0.6  # 1 would be plain uncertainty
_REPULSION = 1.5
_CANDIDATES = 15  # for each picture of a batch


def select_batch(
    directions_of: Callable[[Ints], Floats],
    probabilities: Floats,
    examples: Ints,
    free: Bools,
    count: int,
) -> Ints:
    """Return up to `count` of the `free` pictures, the most useful first.

    `probabilities` have shape (n_pictures, n_tags), and `examples` counts each tag's.
    `directions_of` gives rows for some pictures, whose dot products say how alike those are.
    """
    rows, examples = np.flatnonzero(free), np.maximum(examples, 1).astype(np.float64)
    p = probabilities[rows]
    gains = p * (1 - p) ** _LEANING
    if len(rows) > (most := _CANDIDATES * count * min(p.shape[1], 3)):
        best = np.argpartition(-(gains @ (1 / examples)), most)[:most]
        rows, p, gains = rows[best], p[best], gains[best]
    directions, left = directions_of(rows), np.ones(len(rows))
    # What the candidates share is the tag itself, which must not count as being alike.
    shares = (gains @ (1 / examples)) ** 2
    directions = unit_rows(
        directions - (shares @ directions / (shares.sum() or 1)).astype(np.float32)
    )
    chosen: list[int] = []
    for _ in range(min(count, len(rows))):
        worth = gains @ (1 / examples) * left
        worth[chosen] = -1
        chosen.append(pick := int(worth.argmax()))
        examples += p[pick]
        left *= np.clip(1 - _REPULSION * directions @ directions[pick], 1e-3, 1)
    return rows[chosen]

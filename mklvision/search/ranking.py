"""From a score for each picture to the best few."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mklkernels.arrays import Floats, Ints
from mklvision.base.errors import MklvisionError


class Hit(NamedTuple):
    path: Path
    score: float
    """By tag, its probability. By example, the similarity: 1 for the picture itself. By words,
    about 7 for a picture that shows them, and about -1 for one that does not."""
    decision: str | None = None
    """By tag only, as is `by`."""
    by: str | None = None
    """Whose decision it is: "person" or "model"."""


def dots(compact: NDArray[Any], direction: Floats) -> Floats:
    """Return the products with rows of float16 or int8, which are widened a block at a time."""
    blocks = np.array_split(compact, len(compact) // 256 + 1)
    return np.concatenate([block.astype(np.float32) @ direction for block in blocks])


def best(values: Floats, count: int) -> Ints:
    """Return the places of the `count` largest values, in order."""
    check_top(count)
    if not (count := min(count, len(values))):
        return np.zeros(0, np.int64)
    some = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return np.asarray(some[np.argsort(-values[some], kind="stable")[:count]])


def check_top(top: int) -> None:
    if top < 1:
        raise MklvisionError(f"top is {top}. Ask for one picture or more.")

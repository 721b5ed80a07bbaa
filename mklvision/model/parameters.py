"""What training finds for each tag, besides the factors of its support vectors."""

from dataclasses import dataclass
from typing import NamedTuple

from mklkernels.arrays import Bools, Floats


class Setting(NamedTuple):
    p: float
    C: float
    trust: float = 1.0
    """What an error on a presumed no costs, as a share of one on a person's label."""


@dataclass(frozen=True)
class Learned:
    """Arrays have the tag as their last axis."""

    setting: Setting
    cross_validated: bool
    weights: Floats
    bias: Floats
    sigmoids: Floats
    """Slopes and offsets, shape (2, n_tags)."""
    held_out: Floats
    """Each training picture's score from a classifier that did not see it."""
    coverage: Floats
    """The chance that a picture with the tag was labelled with it."""
    exclusive: Bools
    """The pairs of tags that exclude each other."""

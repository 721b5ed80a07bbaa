"""What training finds for each tag, besides the factors of its support vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from mklkernels.arrays import Bools, Floats, Ints

MARGINAL_ERRORS = 4
"""On a collection, the least sure yes may be wrong this many times as often as the goal allows."""


class Setting(NamedTuple):
    p: float
    C: float
    trust: float = 1.0
    """What an error on a presumed no costs, as a share of one on a person's label."""


class Basis(IntEnum):
    """What a tag's probabilities rest on."""

    HELD_OUT = 0
    """Labelled pictures that stand for those to be tagged."""
    PRIOR = 1
    """How names and examples fare in everyday collections, and people's answers so far."""
    NOTHING = 2
    """Too little to give a yes."""


class SpotCheck(NamedTuple):
    """People's answers to a random sample of the yeses from a probability of `threshold` up."""

    threshold: float
    asked: int
    right: int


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
    mix: Floats
    """The score's factors for MKL's score, the name's, the likeness and 1. Shape (4, n_tags)."""
    ceiling: Floats
    """The same for an upper limit on the score."""
    prototypes: Floats
    """The mean class token of the examples, shape (width, n_tags). Empty if no tag needs it."""
    name_fit: Floats
    """The chance that the name describes what the examples show; 0 if names are not read."""
    basis: Ints
    leeway: Floats
    """For a tag that rests on a prior, its own `MARGINAL_ERRORS`."""

    @classmethod
    def plain(cls, setting: Setting, n_views: int, n_pictures: int, n_tags: int) -> Self:
        """Return tags whose score is MKL's alone, before anything is learned."""
        mix, ceiling = np.zeros((2, 4, n_tags))
        mix[0], ceiling[3] = 1, np.inf
        return cls(
            setting,
            cross_validated=False,
            weights=np.full((n_views, n_tags), 1 / max(n_views, 1)),
            bias=np.zeros(n_tags),
            sigmoids=np.tile([[1.0], [0.0]], n_tags),
            held_out=np.zeros((n_pictures, n_tags), np.float32),
            coverage=np.ones(n_tags),
            exclusive=np.zeros((n_tags, n_tags), bool),
            mix=mix,
            ceiling=ceiling,
            prototypes=np.zeros((0, n_tags), np.float32),
            name_fit=np.zeros(n_tags),
            basis=np.full(n_tags, Basis.HELD_OUT, np.int64),
            leeway=np.full(n_tags, float(MARGINAL_ERRORS)),
        )

    def scores(self, mkl: Floats, names: Floats | float, likeness: Floats | float) -> Floats:
        """Combine the terms, each of shape (n_pictures, n_tags)."""
        score, limit = (
            a * mkl + b * names + c * likeness + d for a, b, c, d in (self.mix, self.ceiling)
        )
        return np.asarray(np.minimum(score, limit))

    def with_tags(self, columns: Sequence[int] | Ints, other: Learned) -> Self:
        """Return it with these columns, and the setting, taken from `other`."""
        arrays = {name: getattr(self, name).copy() for name in ARRAYS}
        if not len(self.prototypes):
            arrays["prototypes"] = np.zeros((len(other.prototypes), len(self.bias)), np.float32)
        arrays.pop("exclusive")
        for name, array in arrays.items():
            if len(values := getattr(other, name)):
                array[..., columns] = values
        arrays["exclusive"] = self.exclusive.copy()
        arrays["exclusive"][np.ix_(*[np.asarray(columns)] * 2)] = other.exclusive
        return replace(self, setting=other.setting, cross_validated=other.cross_validated, **arrays)


ARRAYS = [field.name for field in fields(Learned)][2:]

"""A map for each tag: how much each of DINOv2's tokens speaks for it.

Tokens are centred, partly whitened and of unit length. A tag's map is a linear function of them,
smoothed among alike tokens, which spreads it from an object's telling parts to the whole object. A
tag with few examples leans on its name's score in SigLIP's small regions, smoothed in the same way.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from mklkernels.arrays import Bools, Floats, Ints, unit_rows
from mklvision.base.cache import key_of
from mklvision.base.settings import REGIONS
from mklvision.model import extents
from mklvision.model.names import NameScorer
from mklvision.views.jobs import checksum
from mklvision.views.patches import PATCHES, Patches

THRESHOLD, _NAME_THRESHOLD = 0.55, 0.75
"""The share of a map's peak where an object ends."""

_SHARPNESS, _UNWHITENED_SHARPNESS = 6, 4
_SMOOTHED = 512  # tokens at most: among thousands, a small thing would drown
_BORDER, _TYPICAL = 0.6, 0.5
_WINDOW_CENTRES = (np.array([0, 2, 5, 8, 10]) + 2) / 14  # of SigLIP's small regions


class Tokens:
    """One picture's tokens as the maps compare them."""

    def __init__(self, patches: Patches, centre: Floats, projection: Floats) -> None:
        """With an empty `projection`, they are only centred among themselves."""
        self.patches, raw = patches, patches.tokens.astype(np.float32)
        if len(projection):
            self.points, sharpness = unit_rows((raw - centre) @ projection), _SHARPNESS
        else:
            self.points, sharpness = unit_rows(raw - raw.mean(axis=0)), _UNWHITENED_SHARPNESS
        n_runs = 1 if len(raw) <= _SMOOTHED else 4 * len(raw) // _SMOOTHED  # about a tile each
        weights = [np.exp(sharpness * (run @ run.T)) for run in np.array_split(self.points, n_runs)]
        self._weights = [each / each.sum(axis=1, keepdims=True) for each in weights]
        edge = np.ones(patches.grid.shape, np.float32)
        edge[1:-1, 1:-1] = 0
        self.on_border = patches.per_token(edge)
        typical = stretched(unit_rows(raw) @ patches.summary.astype(np.float32))
        # An object is more like the picture as a whole than its ground is, and seldom at the edge.
        self.objectness = _TYPICAL * typical - _BORDER * self.on_border

    def smoothed(self, values: Floats) -> Floats:
        """Return each token's mean of `values`, weighted by likeness."""
        runs = zip(self._weights, np.array_split(values, len(self._weights)), strict=True)
        return np.concatenate([weights @ run for weights, run in runs])

    def guess(self, evidence: Floats) -> Floats:
        """Return a map from 0 to 1, from any rough evidence for each token."""
        return stretched(self.smoothed(stretched(evidence) + self.objectness))

    def by_name(self, margins: Floats) -> Floats:
        """Return `guess` for one name's score in each of the picture's regions."""
        down, across = map(_spreading, self.patches.grid.shape)
        small = margins[-len(down) * len(across) :].reshape(len(down), -1)
        return self.guess(self.patches.per_token(down.T @ small @ across))


@cache
def _spreading(n_patches: int) -> Floats:
    """Return each small region's share in each patch, along one side of the picture."""
    centres, each = (np.arange(n_patches) + 0.5) / n_patches, np.eye(len(_WINDOW_CENTRES))
    return np.array([np.interp(centres, _WINDOW_CENTRES, region) for region in each])


@dataclass(frozen=True)
class Locator:
    """What a model knows of its tags' places. Arrays have the tag as their last axis."""

    centre: Floats
    projection: Floats
    """The whitening of the tokens. Both are empty if no tag has an example."""
    planes: Floats
    offsets: Floats
    """A token x scores x · plane + offset, where the training pictures' mean token has 0."""
    name_shares: Floats
    thresholds: Floats
    placed: Bools
    """False for a tag that is all over its pictures, such as night."""
    counts: Ints
    """How many pictures each plane was learned from."""
    extents: Floats
    boxed: Bools
    """The factors that predict how far an object reaches, and the tags that they hold for."""

    @classmethod
    def of_names(cls, n_tags: int, names: NameScorer | None) -> Self:
        """Return maps that go by the names alone."""
        none, zeros = np.zeros((0, n_tags), np.float32), np.zeros(n_tags)
        placed = np.full(n_tags, names is not None)
        return cls(
            none[:, 0], none, none, zeros, zeros + bool(names), zeros + _NAME_THRESHOLD, placed,
            zeros.astype(np.int64), np.zeros((0, 4), np.float32), zeros > 0,
        )  # fmt: skip

    @staticmethod
    def threshold_for(name_share: float) -> float:
        """A name's map is broader than a learned one."""
        return THRESHOLD + name_share * (_NAME_THRESHOLD - THRESHOLD)

    @property
    def views(self) -> list[str]:
        return [PATCHES, REGIONS] if self.name_shares.any() else [PATCHES]

    def arrays(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    @cached_property
    def fingerprint(self) -> str:
        """Differs between any two that have other `arrays`."""
        return key_of(*map(checksum, self.arrays().values()))

    def apply(self, views: Mapping[str, Floats], names: NameScorer | None) -> dict[str, Floats]:
        """Return one picture's "maps", shape (n_tags, rows, columns), each with a peak of 1.

        If any tag is `boxed`, "suggested" has the box of the object that each patch seems part of.
        """
        tokens, tags = self.tokens(views), range(len(self.counts))
        found = {"maps": self.maps_of(tokens, self.margins(views, names), tags)}
        if self.boxed.any():
            predictions = extents.features(tokens.points, tokens.patches.grid) @ self.extents
            found["suggested"] = extents.suggested_boxes(predictions, tokens.patches.grid)
        return found

    def tokens(self, views: Mapping[str, Floats]) -> Tokens:
        return Tokens(Patches.of(views[PATCHES]), self.centre, self.projection)

    def margins(self, views: Mapping[str, Floats], names: NameScorer | None) -> Floats | None:
        """Return the names' scores in the regions, if they count."""
        return names.margins([views[REGIONS]])[0] if names and REGIONS in self.views else None

    def maps_of(self, tokens: Tokens, margins: Floats | None, tags: Sequence[int]) -> Floats:
        """Return the maps of some tags, as in `apply`."""
        maps = np.zeros((len(tags), len(tokens.points)), np.float32)
        if len(self.planes):
            scores = tokens.smoothed(tokens.points @ self.planes[:, tags] + self.offsets[tags])
            maps[:] = above_zero(scores).T * (1 - self.name_shares[tags, None])
        for row, t in enumerate(tags):
            if margins is not None and self.name_shares[t]:
                maps[row] += self.name_shares[t] * tokens.by_name(margins[:, t])
        return np.asarray(maps / np.maximum(maps.max(axis=1, keepdims=True), 1e-9))[
            :, tokens.patches.grid
        ]


def stretched(values: Floats) -> Floats:
    """Return the values from 0 to 1."""
    return np.asarray((values - values.min()) / (np.ptp(values) + 1e-9))


def above_zero(scores: Floats) -> Floats:
    """Return each column's positive part, with a peak of 1. If it has none, its highest part."""
    top = scores.max(axis=0)
    floor = np.where(top > 0, 0, scores.mean(axis=0))
    return np.asarray(np.maximum(scores - floor, 0) / np.maximum(top - floor, 1e-9))

"""Pictures as short vectors whose dot products are the views' kernels, for quick teaching."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mklkernels.arrays import Bools, Floats, Ints, unit_rows
from mklvision.base.progress import silent
from mklvision.base.settings import NETWORK_SOURCES, Config
from mklvision.learning.collection import column
from mklvision.learning.duplicates import Fingerprints
from mklvision.learning.landmarks import LandmarkMap
from mklvision.learning.preparation import KernelBasis
from mklvision.model.cues import Cues, summary_view
from mklvision.views.described import Described

RANK = 128
"""Features for each view. With a few hundred labels, more add nothing."""
_CENTRED_ON = 256  # the first pictures, which come in no order
_SURVEYED = 1024  # pictures that a varied sample is chosen from


@dataclass(frozen=True)
class FeatureSpace:
    """It never changes. One that grew from it shares its memory."""

    config: Config
    """With only the views that it has."""
    basis: KernelBasis
    """The landmarks."""
    mapping: LandmarkMap
    digests: list[str]
    rows: dict[str, int]
    """By hash."""
    _fingerprints: Fingerprints
    _buffers: dict[str, Floats]

    @classmethod
    def of(cls, config: Config, landmarks: Sequence[Described], room: int) -> Self:
        """Return a space for the views of `config`, with the landmarks as its first pictures."""
        landmarks = list({picture.digest: picture for picture in landmarks}.values())
        basis = KernelBasis.of(list(landmarks), config, True, silent)
        mapping = LandmarkMap(basis.kernels, basis.views, basis.Ks, RANK)
        empty = cls(config, basis, mapping, [], {}, Fingerprints(config, basis.views), {})
        return empty.grown(landmarks, room)

    def grown(self, pictures: Sequence[Described], room: int = 0) -> Self:
        """Return it with these pictures too. Only the latest space may be grown."""
        new = {p.digest: p for p in pictures if p.error is None and p.digest not in self.rows}
        if not new:
            return self
        old, total, buffers = len(self), len(self) + len(new), dict(self._buffers)
        views = {name: column(new.values(), name) for name in self.views}
        cues = Cues.of([p.views for p in new.values()], None, summary_view(self.config))
        for name, values in (
            ("features", self.mapping.map(views)),
            ("fingerprints", self._fingerprints.of(views).astype(np.float16)),
            ("summaries", cues.summaries.astype(np.float16)),
        ):
            if total > len(buffer := buffers.get(name, values[:0])):
                size = room if room >= total else 2 * total
                buffers[name] = np.empty((size, values.shape[1]), values.dtype)
                buffers[name][:old] = buffer[:old]
            buffers[name][old:total] = values
        rows = self.rows | dict(zip(new, range(old, total), strict=True))
        return replace(self, digests=self.digests + list(new), rows=rows, _buffers=buffers)

    @property
    def views(self) -> list[str]:
        return list(self.config.views)

    @property
    def prior(self) -> Floats:
        """The views' weights before any is learned: the networks' count for most."""
        return np.array(
            [1 if v.source in NETWORK_SOURCES else 0.1 for v in self.config.views.values()]
        )

    def fingerprints(self, rows: Ints) -> Floats:
        return np.asarray(self._buffers["fingerprints"][rows], np.float32)

    def summaries(self, rows: Ints) -> Floats:
        return np.asarray(self._buffers["summaries"][rows], np.float32)

    def __len__(self) -> int:
        return len(self.digests)

    @property
    def X(self) -> Floats:
        """The features, shape (n_pictures, n_features), one view after another."""
        return self._buffers["features"][: len(self)]

    @property
    def centre(self) -> Floats:
        return np.asarray(self.X[:_CENTRED_ON].mean(axis=0))

    def locate(self, views: Mapping[str, Floats]) -> Floats:
        """Return the features of any picture."""
        return np.asarray(self.mapping.map({name: views[name][None] for name in self.views})[0])

    def by_view(self, features: Floats) -> list[Floats]:
        return np.split(features, np.cumsum(self.mapping.widths)[:-1], axis=-1)

    def spread(self, weights: Floats) -> Floats:
        """Return each view's weight once for each of its features."""
        return np.repeat(weights, self.mapping.widths).astype(np.float32)

    def closeness(self, features: Floats, weights: Floats) -> Floats:
        """Return the kernel between these features and each picture, around the centre."""
        return np.asarray(self.X @ ((features - self.centre) * self.spread(weights)))

    def directions(self, weights: Floats, rows: Ints) -> Floats:
        """Return vectors whose dot products are cosines around the collection's centre."""
        return unit_rows((self.X[rows] - self.centre) * np.sqrt(self.spread(weights)))


def varied(space: FeatureSpace, free: Bools, count: int, rng: np.random.Generator) -> Ints:
    """Return pictures that stand for as much of the collection as they can, typical ones first."""
    rows = rng.permutation(np.flatnonzero(free))[:_SURVEYED]
    directions = space.directions(space.prior, rows)
    similarity, covered = np.maximum(directions @ directions.T, 0), np.zeros(len(rows), np.float32)
    chosen: list[int] = []
    for _ in range(min(count, len(rows))):
        gains = np.maximum(similarity - covered, 0).sum(axis=1)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, similarity[chosen[-1]])
    return rows[chosen]

"""Visual words: directions that descriptors cluster around, once centred and partly whitened."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Any, Self, cast

import numpy as np

from mklkernels.arrays import Floats, Ints, unit_rows
from mklkernels.parallel import on_all_cores
from mklvision.base.settings import VocabularySettings
from mklvision.views.arrays import Array, beside, on_host, unit_length

_DESCRIPTORS_PER_WORD = 24  # with fewer, a word is one training picture's own patch
_BLOCK = 256
_ROUNDS = 6


@dataclass(frozen=True)
class Vocabulary:
    centre: Floats
    projection: Floats
    means: Floats
    """Each word's mean, shape (n_words, dimensions). With the next two, a Gaussian mixture."""
    variances: Floats
    priors: Floats
    ceilings: Floats = field(default_factory=lambda: np.ones(0, np.float32))
    """The highest cosine that counts for each word's peak. Empty if any does."""

    @classmethod
    def fit(cls, descriptors: Floats, settings: VocabularySettings) -> Self:
        centre, projection, points = whitened(descriptors, settings)
        n_words = max(1, min(settings.words, len(points) // _DESCRIPTORS_PER_WORD))
        nearest = _cluster(points, n_words)
        counts = np.bincount(nearest, minlength=n_words).astype(np.float32)[:, None]
        means = _sum_by_word(points, nearest, n_words) / np.maximum(counts, 1)
        # One descriptor's worth of the overall variance keeps a small word's own away from zero.
        squares = _sum_by_word((points - means[nearest]) ** 2, nearest, n_words)
        variances = (squares + points.var(axis=0) + 1e-6) / (counts + 1)
        return cls(centre, projection, means, variances, (counts + 1).ravel() / (counts + 1).sum())

    def arrays(self) -> dict[str, Floats]:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(a.tobytes() for a in self.arrays().values())).hexdigest()

    @cached_property
    def projected_centre(self) -> Floats:
        return np.asarray(np.vecdot(self.projection.T, self.centre))

    @cached_property
    def directions(self) -> Floats:
        """The words at unit length, one to a column."""
        return np.ascontiguousarray(unit_rows(self.means).T)


class Encoding:
    """Descriptors in terms of a vocabulary. Views that share it share the work."""

    def __init__(self, descriptors: Array, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        points = descriptors @ beside(descriptors, vocabulary.projection)
        points -= beside(points, vocabulary.projected_centre)
        self.points = unit_length(points)
        self._results: dict[Callable[[Encoding], Any], Any] = {}

    def shared[Result](self, compute: Callable[[Encoding], Result]) -> Result:
        """Return `compute(self)`, computed once."""
        if compute not in self._results:
            self._results[compute] = compute(self)
        return cast(Result, self._results[compute])

    def blocks(self) -> list[Floats]:
        """Return the points in runs whose products with all words stay in the processor's cache."""
        return np.split(on_host(self.points), range(_BLOCK, len(self.points), _BLOCK))


def whitened(descriptors: Floats, settings: VocabularySettings) -> tuple[Floats, Floats, Floats]:
    """Return the centre and the projection, and the descriptors as points of unit length."""
    centre = descriptors.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred = descriptors - centre
    spread, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(centred))
    scales = (np.maximum(spread, 0) + 0.01 * spread.mean() + 1e-12) ** -settings.whitening
    projection = np.ascontiguousarray(
        (axes * scales)[:, ::-1][:, : settings.dimensions], np.float32
    )
    return centre, projection, unit_rows(centred @ projection)


def _cluster(points: Floats, n_words: int) -> Ints:
    """Return each point's word, by spherical k-means.

    Plain k-means would put most whitened tokens in a few words near the origin.
    """
    words = points[np.random.default_rng(0).permutation(len(points))[:n_words]]
    blocks = np.split(points, range(4 * _BLOCK, len(points), 4 * _BLOCK))
    for _ in range(_ROUNDS):
        nearest = np.concatenate(list(on_all_cores(partial(nearest_words, words.T), blocks)))
        words = unit_rows(_sum_by_word(points, nearest, n_words) + 1e-3 * words)
    return nearest


def nearest_words(directions: Floats, points: Floats) -> Ints:
    return np.asarray((points @ directions).argmax(axis=1))


def _sum_by_word(values: Floats, nearest: Ints, n_words: int) -> Floats:
    from scipy.sparse import csr_array  # slow to import, and only training needs it

    n = len(values)
    members = csr_array((np.ones(n, np.float32), (nearest, np.arange(n))), shape=(n_words, n))
    return np.asarray(members @ values)

"""Visual words: directions that descriptors cluster around, after centring and partial whitening."""

import hashlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self, TypeVar, cast

import numpy as np

from mklkernels.arrays import Floats
from mklvision.config import VocabularySettings

_DESCRIPTORS_PER_WORD = 24  # with fewer, a word is one training picture's own patch
_BLOCK = 256

Result = TypeVar("Result")


@dataclass(frozen=True)
class Vocabulary:
    centre: Floats
    projection: Floats
    means: Floats
    """Each word's mean, shape (n_words, dimensions). With the next two, a Gaussian mixture."""
    variances: Floats
    priors: Floats

    @classmethod
    def fit(cls, descriptors: Floats, settings: VocabularySettings) -> Self:
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning

        centre = descriptors.mean(axis=0, dtype=np.float64).astype(np.float32)
        centred = descriptors - centre
        spread, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(centred))
        scales = (np.maximum(spread, 0) + 0.01 * spread.mean() + 1e-12) ** -settings.whitening
        projection = np.ascontiguousarray(
            (axes * scales)[:, ::-1][:, : settings.dimensions], np.float32
        )
        points = unit_rows(centred @ projection)
        n_words = max(1, min(settings.words, len(points) // _DESCRIPTORS_PER_WORD))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # flat pictures
            clusters = KMeans(n_words, init="random", n_init=1, max_iter=8, random_state=0)
            nearest = clusters.fit_predict(points)
        means = clusters.cluster_centers_
        counts = np.bincount(nearest, minlength=n_words) + 1.0
        # One descriptor's worth of the overall variance keeps a small word's own away from zero.
        variances = np.tile(points.var(axis=0) + 1e-6, (n_words, 1))
        np.add.at(variances, nearest, (points - means[nearest]) ** 2)
        variances /= counts[:, None]
        return cls(centre, projection, means, variances, (counts / counts.sum()).astype(np.float32))

    def arrays(self) -> dict[str, Floats]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(a.tobytes() for a in self.arrays().values())).hexdigest()

    @cached_property
    def directions(self) -> Floats:
        """The words at unit length, one to a column."""
        return np.ascontiguousarray(unit_rows(self.means).T)


class Encoding:
    """One picture's descriptors in terms of a vocabulary. Views that share it share the work."""

    def __init__(self, descriptors: Floats, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        points = descriptors @ vocabulary.projection
        points -= vocabulary.centre @ vocabulary.projection
        self.points = unit_rows(points)
        self._results: dict[Callable[[Encoding], Any], Any] = {}

    def shared(self, compute: Callable[["Encoding"], Result]) -> Result:
        """Return `compute(self)`, computed once."""
        if compute not in self._results:  # `cached_property` would lock all threads in Python 3.11
            self._results[compute] = compute(self)
        return cast(Result, self._results[compute])

    def blocks(self) -> list[Floats]:
        """Return the points in runs whose products with all words stay in the processor's cache."""
        return np.split(self.points, range(_BLOCK, len(self.points), _BLOCK))


def unit_rows(X: Floats) -> Floats:
    scaled: Floats = X / np.maximum(np.sqrt(np.vecdot(X, X)), 1e-12)[:, None]
    return scaled

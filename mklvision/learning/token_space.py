"""What the tokens of a training set are like, which the maps of all its tags share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from mklkernels.arrays import Floats, Ints, unit_rows
from mklvision.base.settings import VocabularySettings
from mklvision.learning.map_examples import Views
from mklvision.model.maps import Locator
from mklvision.views.patches import PATCHES, Patches
from mklvision.views.vocabulary import whitened

_WHITENING = VocabularySettings(source="network", words=2, whitening=0.4)
_RIDGE = 1.2  # times the tokens' mean variance


@dataclass(frozen=True)
class TokenSpace:
    """The whitening of the tokens, and a sample of them after it."""

    centre: Floats
    projection: Floats
    mean: Floats
    precision: Floats
    """The inverse of the covariance, with a ridge."""
    points: Floats
    rows: Ints
    starts: Ints
    """The sampled pictures' rows, and where each one's `points` start."""

    @classmethod
    def of(cls, sample: Mapping[int, Views], earlier: Locator | None) -> Self:
        """An `earlier` whitening stays, as the planes that are kept need it."""
        tokens = [Patches.of(views[PATCHES]).tokens for views in sample.values()]
        raw = np.concatenate(tokens, dtype=np.float32)
        if earlier is not None and len(earlier.projection):
            centre, projection = earlier.centre, earlier.projection
            points = unit_rows((raw - centre) @ projection)
        else:
            centre, projection, points = whitened(raw, _WHITENING)
        covariance = np.cov(points.T, dtype=np.float32)
        covariance += (_RIDGE * covariance.diagonal().mean() + 1e-9) * np.eye(len(covariance))
        starts = np.cumsum([0, *map(len, tokens[:-1])])
        precision = np.linalg.inv(covariance)
        return cls(
            centre, projection, points.mean(axis=0), precision, points, np.array([*sample]), starts
        )

    def peaks(self, plane: Floats) -> Floats:
        """Return the score of each sampled picture's best token."""
        return np.asarray(np.maximum.reduceat(self.points @ plane, self.starts))

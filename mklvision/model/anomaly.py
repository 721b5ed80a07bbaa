"""The anomaly map of a model that learned from good pictures. See docs/defects.md.

Each patch view m gives a patch x two terms: its distance to the nearest good patch in a memory bank
(as in PatchCore; Roth et al., CVPR 2022), and a linear function of x. The map is their sum

    f = Σ_m  factor_m · distance_m(x_m) + plane_m · x_m

on the finest view's grid. Its factors were learned from some kinds of defect, and may be blind to
others. So two more maps hold the plain distances: of each patch, and averaged over a wide area. A
picture's score is the highest of the three peaks, each standardised on the good pictures.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import cv2
import numpy as np

from mklkernels.arrays import Floats, unit_rows
from mklvision.model.calibration import sigmoid
from mklvision.model.maps import Locator
from mklvision.model.names import NameScorer
from mklvision.views.patches import FLAWS, PATCHES, Patches

VIEWS = [PATCHES, FLAWS]
"""The cached views that the patch views are taken from."""

_BLOCK = 256  # patches whose distances to the bank are held at once
_SMOOTHING, _WIDE = 0.7, 1 / 8  # in fine cells, and as a share of the picture's side
_HANDICAP = np.array([0, 1, 1])  # the learned map has the fewest false peaks
_CLEAR = 2  # it is also the sharpest, so from this peak it is shown, whatever the others have
_CALMING = 1.2  # in fine cells; a hole may stand out most at its rim
_SHARPNESS = 0.5
_OUTLINE = 0.4  # the share of a map's peak where a defect ends


def patch_views(views: Mapping[str, Floats], n_depths: int) -> list[Floats]:
    """Return the tokens at each depth and then the fine cells, as (rows, columns, width)."""
    tokens, flaws = Patches.of(views[PATCHES]), Patches.of(views[FLAWS])
    layers = np.split(tokens.tokens.astype(np.float32), n_depths, axis=1)
    grids = [unit_rows(layer)[tokens.grid] for layer in layers]
    return [*grids, flaws.tokens.astype(np.float32)[flaws.grid]]


def nearest(points: Floats, bank: Floats) -> Floats:
    """Return each point's squared distance to the nearest row of `bank`."""
    halves, found = np.vecdot(bank, bank) / 2, []
    for block in np.split(points, range(_BLOCK, len(points), _BLOCK)):
        closeness = block @ bank.T
        closeness -= halves
        found.append(np.vecdot(block, block) - 2 * closeness.max(axis=1))
    return np.asarray(np.maximum(np.concatenate(found), 0))


@dataclass(frozen=True)
class PatchScorer:
    """One patch view's part of the map."""

    centre: Floats
    axes: Floats
    """The good patches' main directions, shape (width, n_axes)."""
    bank: Floats
    """Good patches along `axes`. It is empty for a view that has no distance."""
    factor: Floats
    """That of the distance, shape (1,)."""
    plane: Floats
    """A factor for each of `axes`."""

    def project(self, grid: Floats) -> Floats:
        """Return each patch along `axes`, and in a last column how far it lies off them."""
        centred = grid.reshape(-1, len(self.centre)) - self.centre
        points = centred @ self.axes
        off = np.sqrt(np.maximum(np.vecdot(centred, centred) - np.vecdot(points, points), 0))
        return np.column_stack([points, off]).reshape(*grid.shape[:2], -1)

    def features(self, projected: Floats) -> Floats:
        """Return projected patches with their distance from the bank in the last column."""
        rows = projected.reshape(-1, projected.shape[2]).astype(np.float32)
        near = nearest(rows[:, :-1], self.bank) if len(self.bank) else 0
        rows[:, -1] = np.sqrt(near + rows[:, -1] ** 2)
        return rows.reshape(projected.shape)

    @property
    def coefficients(self) -> Floats:
        """A factor for each column of `features`."""
        return np.concatenate([self.plane, self.factor])


def summed(terms: list[Floats]) -> Floats:
    """Return the sum of the views' maps, on the grid of the last."""
    size = terms[-1].shape[::-1]
    return np.asarray(sum(cv2.resize(term, size) for term in terms), np.float32)


def anomaly_maps(scorers: list[PatchScorer], grids: list[Floats]) -> Floats:
    """Return the learned map, the distances and their wide mean, shape (rows, columns, 3)."""
    features = [s.features(s.project(grid)) for s, grid in zip(scorers, grids, strict=True)]
    learned = summed([f @ s.coefficients for s, f in zip(scorers, features, strict=True)])
    distances = np.mean([f[..., -1] for f in features[:-1]], axis=0)
    wide = cv2.GaussianBlur(distances, (0, 0), _WIDE * distances.size**0.5)
    plain = cv2.resize(np.dstack([distances, wide]), learned.shape[::-1])
    return np.asarray(np.dstack([cv2.GaussianBlur(learned, (0, 0), _SMOOTHING), plain]))


@dataclass(frozen=True)
class AnomalyDetector:
    scorers: list[PatchScorer]
    """In the order of `patch_views`."""
    usual: Floats
    spread: Floats
    """For each of the maps, the median and the standard deviation of held-out good peaks."""
    sharpening: Floats
    """The logit that a fine cell is in a defect and not beside it: a plane, and last an offset."""
    shares: dict[str, float]
    """Each kernel's share of MKL's weights."""

    def peaks(self, views: Mapping[str, Floats]) -> Floats:
        grids = patch_views(views, len(self.scorers) - 1)
        return np.asarray(anomaly_maps(self.scorers, grids).max(axis=(0, 1)))

    def heat_map(self, views: Mapping[str, Floats]) -> Floats:
        """Return what exceeds a good picture's usual peak, or else the upper half, from 0 to 1."""
        grids = patch_views(views, len(self.scorers) - 1)
        maps = self._standardised(anomaly_maps(self.scorers, grids))
        peaks = maps.max(axis=(0, 1)) - _HANDICAP
        shown = 0 if peaks[0] >= _CLEAR or peaks.max() < _CLEAR else peaks.argmax()
        calm = np.asarray(cv2.GaussianBlur(maps[..., shown].copy(), (0, 0), _CALMING), np.float32)
        heat = np.maximum(calm - min(0, float(calm.max() + np.median(calm)) / 2), 0)
        if shown == 0:
            cells = self.scorers[-1].project(grids[-1])[..., :-1]
            heat *= sigmoid(_SHARPNESS * (cells @ self.sharpening[:-1] + self.sharpening[-1]))
        return np.asarray(heat / max(float(heat.max()), 1e-9))

    def scores(self, peaks: Floats) -> Floats:
        """Return a score for each row. High ones are compressed, to keep probabilities apart."""
        return np.asarray(np.arcsinh((self._standardised(peaks) - _HANDICAP).max(axis=1)))

    def _standardised(self, values: Floats) -> Floats:
        return (values - self.usual) / self.spread

    def arrays(self) -> dict[str, Any]:
        return {"usual": self.usual, "spread": self.spread, "sharpening": self.sharpening} | {
            f"{m}/{part.name}": getattr(scorer, part.name)
            for m, scorer in enumerate(self.scorers)
            for part in fields(scorer)
        }

    @classmethod
    def of(cls, arrays: Mapping[str, Any], shares: dict[str, float]) -> Self:
        """Return the detector that gave these `arrays`."""
        parts = [part.name for part in fields(PatchScorer)]
        scorers = [
            PatchScorer(*(arrays[f"{m}/{part}"] for part in parts))
            for m in range(sum(name.endswith("/bank") for name in arrays))
        ]
        return cls(scorers, arrays["usual"], arrays["spread"], arrays["sharpening"], shares)


@dataclass(frozen=True, kw_only=True)
class AnomalyLocator(Locator):
    """Shows the detector's own map as that of the one tag."""

    detector: AnomalyDetector

    @classmethod
    def of_detector(cls, detector: AnomalyDetector) -> Self:
        placed, thresholds = np.ones(1, bool), np.full(1, _OUTLINE)
        plain = replace(Locator.of_names(1, None), placed=placed, thresholds=thresholds)
        return cls(**vars(plain), detector=detector)

    @property
    def views(self) -> list[str]:
        return VIEWS

    def arrays(self) -> dict[str, Any]:
        return self.detector.arrays()

    def apply(self, views: Mapping[str, Floats], names: NameScorer | None) -> dict[str, Floats]:
        return {"maps": self.detector.heat_map(views)[None]}

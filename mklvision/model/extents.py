"""How far an object reaches, as each of its patches suggests.

A token tells which part of an object it shows, and how large that is. So a linear function of it
and its position predicts the logarithms of its distances to the edges of the object's box, as in
FCOS (Tian et al., ICCV 2019). That is too rough for a box, but it tells where to cut the map.
"""

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklvision.labels.boxes import overlaps
from mklvision.model.objects import THRESHOLDS, Hills
from mklvision.views.features import grid_positions

N_POSITIONS = 5
"""How many of a patch's `features` follow its token."""

_MARGIN = 0.8  # patches, added to each distance, as a logarithm cannot take zero
_LEAST_VOTE = 0.4  # of the map's peak
_SPREAD, _STABILITY = 0.15, 2


def centres(grid: Ints) -> Floats:
    """Return each patch's (x, y), in shares of the picture."""
    return grid_positions(*grid.shape)[:, ::-1]


def features(points: Floats, grid: Ints) -> Floats:
    """Return a row for each patch: its token, its position and that squared, and 1."""
    offsets = centres(grid) - 0.5
    return np.hstack(
        [points[grid.ravel()], offsets, offsets**2, np.ones((grid.size, 1))], dtype=np.float32
    )


def targets(edges: Floats, grid: Ints, inside: Ints) -> Floats:
    """Return what is predicted for the patches `inside` a box."""
    own = centres(grid)[inside]
    return np.asarray(np.log(np.hstack([own - edges[:2], edges[2:] - own]) + _margin(grid)))


def suggested_boxes(predictions: Floats, grid: Ints) -> Floats:
    """Return each patch's box, from predictions of its `targets`."""
    own, distances = centres(grid), np.exp(predictions) - _margin(grid)
    return np.hstack([own - distances[:, :2], own + distances[:, 2:]]).clip(0, 1)


def chosen_threshold(heat: Floats, hills: Hills, usual: float, suggested: Floats) -> float:
    """Return the one whose box is most like the `suggested`, and like those near the `usual`."""
    boxes, heights = hills.best_boxes(), heat.ravel()
    voters = heights > _LEAST_VOTE
    votes = overlaps(boxes, suggested[voters]) ** 2 @ heights[voters] ** 2
    near = np.exp(-(((THRESHOLDS - usual) / _SPREAD) ** 2) / 2)
    stability = overlaps(boxes, boxes) @ near / near.sum()
    return float(THRESHOLDS[np.argmax(votes / (votes.max() + 1e-9) + _STABILITY * stability)])


def _margin(grid: Ints) -> float:
    return float(_MARGIN / np.sqrt(grid.size))

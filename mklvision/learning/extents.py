"""Learning how far objects reach, by ridge regression on people's boxes of all tags together."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklvision.labels.boxes import Box
from mklvision.learning.map_examples import MapExamples
from mklvision.model import extents
from mklvision.model.maps import Locator
from mklvision.model.names import NameScorer

_LEAST, _MOST = 8, 50  # pictures with boxes, for each tag
_RIDGE = 0.09  # over the number of objects
_OFF_THE_MAP = 0.05  # the weight of a patch in a box where the map is zero
_BY_SIZE = 0.3  # an object's weight is this power of the sum of its patches'


def with_extents(locator: Locator, pictures: MapExamples, names: NameScorer | None) -> Locator:
    """Tags with too few boxes stay as they are, as other tags' boxes would mislead them."""
    boxed, width = np.zeros_like(locator.boxed), len(locator.planes) + extents.N_POSITIONS
    gram, moments, n_objects = np.zeros((width, width)), np.zeros((width, 4)), 0
    for t in range(len(boxed)):
        examples = pictures.with_boxes(t, _MOST)
        boxed[t] = len(examples) >= _LEAST
        for views, boxes in examples if boxed[t] else ():
            tokens = locator.tokens(views)
            heat = locator.maps_of(tokens, locator.margins(views, names), [t])[0].ravel()
            X = extents.features(tokens.points, grid := tokens.patches.grid)
            for edges, inside in _patches_in(boxes, grid):
                weights = heat[inside] + _OFF_THE_MAP
                weighted = X[inside].T * weights * weights.sum() ** (_BY_SIZE - 1)
                gram += weighted @ X[inside]
                moments += weighted @ extents.targets(edges, grid, inside)
                n_objects += 1
    if not n_objects:
        return locator
    free = np.arange(width) == width - 1  # the constant, whose entry is the sum of all weights
    ridge = np.diag(~free * _RIDGE * gram[-1, -1] / n_objects)
    weights = np.linalg.solve(gram + ridge, moments).astype(np.float32)
    return replace(locator, extents=weights, boxed=boxed)


def _patches_in(boxes: list[Box], grid: Ints) -> Iterator[tuple[Floats, Ints]]:
    """Yield each box's edges and patches. A patch in several boxes belongs to the smallest."""
    centres, free = extents.centres(grid), np.ones(grid.size, bool)
    for box in sorted(boxes, key=lambda b: (b.right - b.left) * (b.bottom - b.top)):
        edges = np.array(box.edges)
        inside = np.flatnonzero(free & ((centres > edges[:2]) & (centres < edges[2:])).all(axis=1))
        free[inside] = False
        if len(inside) and not box.difficult:
            yield edges, inside

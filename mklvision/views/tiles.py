"""A large picture's local features, from tiles that are each described as a picture."""

from collections.abc import Callable
from itertools import pairwise, product

import numpy as np

from mklkernels.parallel import stop_if_abandoned
from mklvision.pictures.decoding import Pixels
from mklvision.views.features import LocalFeatures


def over_tiles(
    describe: Callable[[Pixels], LocalFeatures], pixels: Pixels, side: int
) -> LocalFeatures:
    """Return all tiles' features, placed in the whole picture. Its summary is their mean."""
    size = np.array(pixels.shape[:2])
    edges = [np.linspace(0, n, max(1, round(n / side)) + 1).astype(int) for n in size]
    tiles = []
    for (top, bottom), (left, right) in product(*map(pairwise, edges)):
        stop_if_abandoned()
        tile = describe(np.ascontiguousarray(pixels[top:bottom, left:right]))
        positions = (tile.positions * (bottom - top, right - left) + (top, left)) / size
        tiles.append(tile._replace(positions=positions.astype(np.float32)))
    descriptors, places, summaries = zip(*tiles, strict=True)
    return LocalFeatures(
        np.concatenate(descriptors), np.concatenate(places), np.mean(summaries, axis=0)
    )

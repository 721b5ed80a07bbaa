"""A picture as the sources take it: whole, or in tiles that are each described as a picture."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Self

import numpy as np

from mklkernels.arrays import Ints
from mklkernels.parallel import batches, stop_if_abandoned
from mklvision.pictures.decoding import Pixels
from mklvision.views.features import LocalFeatures, small_grey


@dataclass(frozen=True)
class Tiling:
    size: tuple[int, int]
    spans: list[tuple[tuple[int, int], tuple[int, int]]]
    """Each tile's (top, bottom) and (left, right)."""

    @classmethod
    def of(cls, height: int, width: int, side: int | None) -> Self:
        """With no `side`, the whole picture is the one tile."""
        edges = [
            np.linspace(0, n, max(1, round(n / side)) + 1).astype(int).tolist() if side else [0, n]
            for n in (height, width)
        ]
        return cls((height, width), list(product(pairwise(edges[0]), pairwise(edges[1]))))

    def join(self, tiles: Sequence[LocalFeatures]) -> LocalFeatures:
        """Return all tiles' features, placed in the whole picture. Its summary is their mean."""
        if len(tiles) == 1:
            return tiles[0]
        placed = []
        for tile, ((top, bottom), (left, right)) in zip(tiles, self.spans, strict=True):
            positions = (tile.positions * (bottom - top, right - left) + (top, left)) / self.size
            placed.append(tile._replace(positions=positions.astype(np.float32)))
        whole = LocalFeatures.joined(placed)
        whole = whole._replace(summary=whole.summary.mean(axis=0))
        return whole._replace(grid=self._joined_grid(tiles)) if tiles[0].grid.size else whole

    def _joined_grid(self, tiles: Sequence[LocalFeatures]) -> Ints:
        """A tile that is a pixel larger may have another grid, so each takes the first one's."""
        shape, grids, first = tiles[0].grid.shape, [], 0
        for tile in tiles:
            cells = [
                (2 * np.arange(n) + 1) * own // (2 * n)
                for n, own in zip(shape, tile.grid.shape, strict=True)
            ]
            grids.append(first + tile.grid[np.ix_(*cells)])
            first += len(tile.positions)
        across = sum(down == self.spans[0][0] for down, _ in self.spans)
        return np.block(list(batches(grids, across)))


class Tiles:
    """One picture's tiles, which its sources share."""

    def __init__(self, pixels: Pixels, side: int | None) -> None:
        self.tiling = Tiling.of(pixels.shape[0], pixels.shape[1], side)
        self._tiles = [
            np.ascontiguousarray(pixels[slice(*down), slice(*across)])
            for down, across in self.tiling.spans
        ]
        self._greys: list[Pixels] = []

    def each(self, grey: bool = False) -> Iterator[Pixels]:
        if grey and not self._greys:
            self._greys = list(map(small_grey, self._tiles))
        for tile in self._greys if grey else self._tiles:
            stop_if_abandoned()
            yield tile

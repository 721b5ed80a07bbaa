"""Greedy k-centre selection (Sener and Savarese, ICLR 2018), which makes the memory banks."""

import numpy as np

from mklkernels.arrays import Floats
from mklvision.model.anomaly import nearest

_CANDIDATES = 256
_SAME = 1e-5  # a squared distance that is only rounding
_WAITING = 16  # times the size: the points that a stream holds before it selects


def coreset(points: Floats, size: int) -> Floats:
    """Return up to `size` of the points, each the farthest from those before it, and no copies.

    While the farthest point is among a few candidates, only their distances are kept up to date.
    """
    distances = np.full(len(points), np.inf, np.float32)
    chosen, fresh = [0], [0]
    while fresh and len(chosen) < size:
        distances = np.minimum(distances, nearest(points, points[fresh]))
        distances[fresh] = 0
        candidates = np.argsort(-distances)[:_CANDIDATES]
        own, near, fresh = distances[candidates], points[candidates], []
        bar = max(own[-1], _SAME)
        while own[best := own.argmax()] >= bar:
            fresh.append(int(candidates[best]))
            apart = near - near[best]
            own = np.minimum(own, np.vecdot(apart, apart))
        chosen += fresh
    return points[chosen[:size]]


class StreamingCoreset:
    """The coreset of any number of points, in bounded memory."""

    def __init__(self, size: int) -> None:
        self._size, self._parts = size, list[Floats]()

    def add(self, points: Floats) -> None:
        self._parts.append(points)
        if sum(map(len, self._parts)) > _WAITING * self._size:
            self._parts = [self.points()]

    def points(self) -> Floats:
        return coreset(np.vstack(self._parts), self._size)

"""Greedy k-centre selection (Sener and Savarese, ICLR 2018), as PatchCore makes its memory bank."""

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklvision.model.anomaly import nearest

_CANDIDATES = 512


def coreset(points: Floats, size: int) -> Ints:
    """Return up to `size` rows, each the farthest from those before it. Copies are left out.

    While the farthest point is among a few candidates, only their distances are kept up to date.
    """
    distances = np.full(len(points), np.inf, np.float32)
    chosen, fresh = [0], [0]
    while fresh and len(chosen) < size:
        distances = np.minimum(distances, nearest(points, points[fresh])[0])
        distances[fresh] = 0
        candidates = np.argsort(-distances, kind="stable")[:_CANDIDATES]
        own, near, fresh = distances[candidates], points[candidates], []
        bar = max(own[-1], 1e-2)
        while own[best := own.argmax()] >= bar:
            fresh.append(int(candidates[best]))
            own = np.minimum(own, np.linalg.norm(near - near[best], axis=1))
        chosen += fresh
    return np.array(chosen[:size])

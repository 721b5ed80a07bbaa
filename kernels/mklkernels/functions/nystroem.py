"""Features for any kernel, from its values against landmarks (Williams and Seeger, 2001)."""

import numpy as np

from mklkernels.arrays import Floats


def nystroem_map(K: Floats, rank: int | None = None) -> Floats:
    """Return P, shape (n_landmarks, ≤ rank), so that K(X, landmarks) @ P are features for X.

    `K` is the kernel among the landmarks, whose `rank` strongest directions are kept.
    """
    values, vectors = np.linalg.eigh(K)
    kept = np.flatnonzero(values > 1e-6 * max(values[-1], 0))[::-1][:rank]
    return np.ascontiguousarray(vectors[:, kept] / np.sqrt(values[kept]), np.float32)

import numpy as np
from scipy.spatial.distance import cdist

from mklkernels import Kernel


def sharpness(pixels: np.ndarray) -> np.ndarray:
    """Return how much the brightness changes over 1 to 16 pixels, down and across."""
    grey = pixels.mean(axis=2)
    changes = [grey - np.roll(grey, step, axis) for step in (1, 2, 4, 8, 16) for axis in (0, 1)]
    return np.log1p([np.abs(change).mean() for change in changes])


LAPLACIAN = Kernel(lambda X, Y: cdist(X, Y, "cityblock"), is_distance=True)

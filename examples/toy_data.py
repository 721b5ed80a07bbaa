"""Two Gaussian classes whose difference is spread evenly over some of the features."""

import numpy as np


def draw(
    n: int, n_features: int, n_informative: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return features and ±1 labels. The least possible error is 4%, however it is spread."""
    y = np.where(np.arange(n) % 2, 1, -1)
    direction = (np.arange(n_features) < n_informative) / np.sqrt(n_informative)
    return rng.normal(size=(n, n_features)) + 1.75 * np.outer(y, direction), y

"""Folds for cross-validating several tags, each on its own."""

from typing import Any

import numpy as np

from mklkernels.arrays import Ints


def assign_folds(signs: Any, n_folds: int, seed: int) -> Ints:
    """Return a fold for each entry of `signs`, shape (n, n_tags). Each sign is spread evenly."""
    shuffled = np.random.default_rng(seed).permutation(len(signs))
    folds = np.empty(signs.shape, np.int64)
    for tag, column in enumerate(signs.T):
        order = shuffled[np.argsort(column[shuffled], kind="stable")]
        folds[order, tag] = np.arange(len(order)) % n_folds
    return folds

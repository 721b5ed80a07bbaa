"""Folds for cross-validating several tags, each on its own."""

from typing import Any

import numpy as np

from mklkernels.arrays import Ints


def assign_folds(signs: Any, n_folds: int, seed: int, groups: Ints | None = None) -> Ints:
    """Return a fold for each entry of `signs`, shape (n, n_tags). Each sign is spread evenly.

    Samples with one number in `groups` share a fold; except for a tag that would then have a fold
    with all of its positives, or all of its negatives, and nothing left to learn from.
    """
    shuffled = np.random.default_rng(seed).permutation(len(signs))
    folds = np.empty(signs.shape, np.int64)
    for tag, column in enumerate(signs.T):
        if groups is not None:
            folds[:, tag] = _by_groups(column, groups, shuffled, n_folds)
        if groups is None or any(np.ptp(folds[column == sign, tag]) == 0 for sign in (1, -1)):
            order = shuffled[np.argsort(column[shuffled], kind="stable")]
            folds[order, tag] = np.arange(len(order)) % n_folds
    return folds


def _by_groups(signs: Any, groups: Ints, shuffled: Ints, n_folds: int) -> Ints:
    """Deal the groups out in turn: by what they hold, and the large ones first."""
    _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
    yes, no = (np.bincount(members, signs == sign) for sign in (1, -1))
    kind = np.where(yes > 0, 1, np.where(no > 0, -1, 0))
    order = np.lexsort((np.argsort(shuffled)[firsts], -np.where(yes > 0, yes, no), kind))
    return np.asarray(np.argsort(order)[members] % n_folds)

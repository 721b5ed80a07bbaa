"""Poolings: each turns the features in every cell into one row, and an empty cell into zeros."""

from collections.abc import Callable

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklvision.views.features import LocalFeatures
from mklvision.views.vocabulary import Encoding, nearest_words

_PEAK_WIDTH = 24  # descriptors


def summary(features: LocalFeatures, cells: Ints, n_cells: int) -> Floats:
    return features.summary


def everything(features: LocalFeatures, cells: Ints, n_cells: int) -> Floats:
    """Return the summary and each descriptor, for sources that always give as many."""
    return np.append(features.summary, features.descriptors)


def mean(features: LocalFeatures, cells: Ints, n_cells: int) -> Floats:
    return _per_cell(np.mean, features.descriptors, cells, n_cells)


def extremes(features: LocalFeatures, cells: Ints, n_cells: int) -> Floats:
    """Return each channel's largest and smallest value."""
    return np.hstack([_per_cell(f, features.descriptors, cells, n_cells) for f in (np.max, np.min)])


def words(encoding: Encoding, cells: Ints, n_cells: int) -> Floats:
    """Return the share of a cell's descriptors that is nearest to each word."""
    n_words = len(encoding.vocabulary.means)
    counts = np.bincount(cells * n_words + encoding.shared(_nearest), minlength=n_cells * n_words)
    table = counts.reshape(n_cells, n_words)
    return np.asarray(table / np.maximum(table.sum(axis=1, keepdims=True), 1))


def best_matches(encoding: Encoding, cells: Ints, n_cells: int) -> Floats:
    """Return each word's highest cosine with any descriptor: high even for a small thing."""
    return _per_cell(np.max, encoding.shared(_cosines), cells, n_cells)


def peaks(encoding: Encoding, cells: Ints, n_cells: int) -> Floats:
    """Return how far each word's best match stands out from the next ones: only small things do."""
    ceilings = encoding.vocabulary.ceilings

    def peak(cosines: Floats, axis: int) -> Floats:
        rank = max(len(cosines) - _PEAK_WIDTH, 0)
        ranked = np.partition(np.ascontiguousarray(cosines.T), rank)
        best = np.minimum(ranked[:, rank:].max(axis=1), ceilings if len(ceilings) else 1)
        return np.asarray(np.maximum(best - ranked[:, rank], 0))

    return _per_cell(peak, encoding.shared(_cosines), cells, n_cells)


def _cosines(encoding: Encoding) -> Floats:
    return encoding.points @ encoding.vocabulary.directions


def _nearest(encoding: Encoding) -> Ints:
    blocks, directions = encoding.blocks(), encoding.vocabulary.directions
    if len(blocks) <= 2:  # few enough to keep all cosines, which other views want too
        return np.asarray(encoding.shared(_cosines).argmax(axis=1))
    return np.concatenate([nearest_words(directions, block) for block in blocks])


def _per_cell(reduce: Callable[..., Floats], values: Floats, cells: Ints, n_cells: int) -> Floats:
    pooled = np.zeros((n_cells, values.shape[1]), np.float32)
    for cell in np.unique(cells):
        pooled[cell] = reduce(values if n_cells == 1 else values[cells == cell], axis=0)
    return pooled

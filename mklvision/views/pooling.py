"""Poolings: each turns the features in every cell into one row, and an empty cell into zeros.

The features may be those of many pictures, whose cells are numbered on from one to the next.
"""

from collections.abc import Callable

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklvision.views.arrays import Array, beside, library, on_host
from mklvision.views.features import LocalFeatures
from mklvision.views.vocabulary import Encoding, nearest_words

_PEAK_WIDTH = 24  # descriptors
_FEW_POINTS = 512  # few enough to keep all their cosines, which other views want too


def summary(features: LocalFeatures, cells: Ints, n_cells: int) -> Floats:
    return features.summary


def everything(features: LocalFeatures, cells: Ints, n_cells: int) -> Array:
    """Return the summary and each descriptor, for sources that always give as many."""
    summaries = beside(features.descriptors, features.summary)
    return library(summaries).hstack([summaries, features.descriptors.reshape(len(summaries), -1)])


def mean(features: LocalFeatures, cells: Ints, n_cells: int) -> Array:
    return _per_cell(library(features.descriptors).mean, features.descriptors, cells, n_cells)


def extremes(features: LocalFeatures, cells: Ints, n_cells: int) -> Array:
    """Return each channel's largest and smallest value."""
    xp = library(features.descriptors)
    return xp.hstack(
        [_per_cell(f, features.descriptors, cells, n_cells) for f in (xp.amax, xp.amin)]
    )


def words(encoding: Encoding, cells: Ints, n_cells: int) -> Floats:
    """Return the share of a cell's descriptors that is nearest to each word."""
    n_words = len(encoding.vocabulary.means)
    counts = np.bincount(cells * n_words + encoding.shared(_nearest), minlength=n_cells * n_words)
    table = counts.reshape(n_cells, n_words)
    return np.asarray(table / np.maximum(table.sum(axis=1, keepdims=True), 1))


def best_matches(encoding: Encoding, cells: Ints, n_cells: int) -> Array:
    """Return each word's highest cosine with any descriptor: high even for a small thing."""
    return _per_cell(library(encoding.points).amax, encoding.shared(_cosines), cells, n_cells)


def peaks(encoding: Encoding, cells: Ints, n_cells: int) -> Floats:
    """Return how far each word's best match stands out from the next ones: only small things do."""
    ceilings = encoding.vocabulary.ceilings

    def peak(cosines: Floats, axis: int) -> Floats:
        rank = max(cosines.shape[axis] - _PEAK_WIDTH, 0)
        ranked = np.partition(np.ascontiguousarray(cosines.swapaxes(axis, -1)), rank)
        best = np.minimum(ranked[..., rank:].max(axis=-1), ceilings if len(ceilings) else 1)
        return np.asarray(np.maximum(best - ranked[..., rank], 0))

    return np.asarray(_per_cell(peak, on_host(encoding.shared(_cosines)), cells, n_cells))


def _cosines(encoding: Encoding) -> Array:
    return encoding.points @ beside(encoding.points, encoding.vocabulary.directions)


def _nearest(encoding: Encoding) -> Ints:
    if len(encoding.points) <= _FEW_POINTS or library(encoding.points) is not np:
        return np.asarray(on_host(encoding.shared(_cosines).argmax(axis=1)))
    directions = encoding.vocabulary.directions
    return np.concatenate([nearest_words(directions, block) for block in encoding.blocks()])


def _per_cell(reduce: Callable[..., Array], values: Array, cells: Ints, n_cells: int) -> Array:
    """Cells that have equally many members are reduced in one step, as a GPU needs it."""
    if n_cells == 1:
        return reduce(values[None], axis=1)
    order, counts = np.argsort(cells, kind="stable"), np.bincount(cells, minlength=n_cells)
    pooled = beside(values, np.zeros((n_cells, values.shape[1]), np.float32))
    starts = np.cumsum(counts) - counts
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        pooled[alike] = reduce(values[order[starts[alike, None] + np.arange(count)]], axis=1)
    return pooled

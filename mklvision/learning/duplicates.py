"""Near-duplicates, such as a burst or a resized copy. Across folds, they flatter a model."""

from collections.abc import Mapping, Sequence

import numpy as np

from mklkernels.arrays import Floats, Ints, unit_rows
from mklkernels.functions.euclidean import squared_distances
from mklvision.base.settings import Config
from mklvision.labels.answers import YES
from mklvision.labels.dataset import Labels

_NEAR = 0.1  # of the mean squared distance; an edited copy has about 0.05, a like scene 0.3
_DIMENSIONS = 128
_CELL = 2000  # pictures that are compared with each other, on average
_ANCHORS = 256
_LARGEST = 200


class Fingerprints:
    """Short random projections of the views, whose squared distances have a mean of 1."""

    def __init__(self, config: Config, views: Mapping[str, Floats]) -> None:
        # Visual words flip with the least change, so they tell little about copies.
        names = [name for name in views if not config.views[name].vocabulary] or list(views)
        summaries = [name for name in names if config.views[name].pooling == "summary"]
        shares = np.array([len(names) - 1 if name in summaries else 1 for name in names]).clip(1)
        rng, self._projections = np.random.default_rng(0), {}
        for name, share in zip(names, shares / shares.sum(), strict=True):
            spread = 2 * _rows(views[name]).var(axis=0).sum()
            directions = rng.standard_normal((views[name].shape[1], _DIMENSIONS), np.float32)
            self._projections[name] = directions * np.sqrt(share / _DIMENSIONS / max(spread, 1e-4))

    def of(self, views: Mapping[str, Floats]) -> Floats:
        """Return one for each row of the views."""
        parts = (_rows(views[name]) @ P for name, P in self._projections.items())
        return np.asarray(sum(parts), np.float32)


def _rows(views: Floats) -> Floats:
    rows = np.atleast_2d(views).astype(np.float32)
    return unit_rows(np.copysign(np.sqrt(np.abs(rows)), rows))


def find_groups(
    fingerprints: Floats, labels: Labels, names: Sequence[str] | None, near: float = _NEAR
) -> Ints:
    """Return a number for each picture, shared by near-duplicates and by pictures of one name.

    Near-duplicates have fingerprints within a squared distance of `near`.
    """
    n, everyone = len(fingerprints), np.arange(len(fingerprints))
    groups = _components(n, _close_pairs(fingerprints * (_NEAR / near) ** 0.5))
    # What takes in most of a tag's examples is no burst: the tag's pictures are just much alike.
    alike = np.bincount(groups) > _LARGEST
    for column in (labels == YES).T:
        alike |= (counts := np.bincount(groups, column)) > max(counts.sum() / 2, 1)
    pairs = [np.array([everyone, np.where(alike[groups], everyone, _firsts(groups))])]
    if names is not None:
        named = np.array(names)
        pairs.append(np.array([everyone, np.where(named == "", everyone, _firsts(named))]))
    return _components(n, np.hstack(pairs))


def _firsts(values: Ints) -> Ints:
    _, firsts, members = np.unique(values, return_index=True, return_inverse=True)
    return np.asarray(firsts[members])


def _close_pairs(points: Floats) -> Ints:
    """Compare the points that share one of their two nearest anchors, so that time stays linear."""
    if (n := len(points)) <= 3 * _CELL:
        close = squared_distances(points) < _NEAR
        return np.array([np.arange(n), _firsts(_components(n, np.array(np.nonzero(close))))])
    anchors = points[:: max(_CELL // 2, n // _ANCHORS)]
    blocks = (squared_distances(block, anchors) for block in np.array_split(points, n // _CELL))
    first, second = np.vstack([np.argpartition(D, 1)[:, :2].copy() for D in blocks]).T
    pairs = []
    for anchor in np.union1d(first, second):
        cell = np.flatnonzero((first == anchor) | (second == anchor))
        # Points that no anchors can part, such as blank pictures, are cut blindly.
        for part in np.array_split(cell, 1 if len(cell) <= n / 2 else len(cell) // (3 * _CELL) + 1):
            pairs.append(part[_close_pairs(points[part])])
    return np.hstack(pairs)


def _components(n: int, pairs: Ints) -> Ints:
    from scipy.sparse import coo_array  # slow to import
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(n, n))
    return np.asarray(connected_components(links, directed=False)[1], np.int64)

"""Visual words for small things: patches that are rare in their picture, and recur in others.

k-means gives such a thing a word only by luck, as it has one descriptor among thousands.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mklkernels.arrays import Floats, Ints, unit_rows
from mklkernels.parallel import on_all_cores
from mklvision.base.settings import VocabularySettings
from mklvision.views.vocabulary import Vocabulary, whitened

_NEIGHBOURS, _COMPARED = 8, 6000  # in a picture
_PICTURES = 6  # that a word is made from
_CEILING = 10  # a word's match counts up to that in its tenth best picture
_OVERLAP = 0.3


def rarest(descriptors: Floats, share: float) -> Floats:
    """Return the share of a picture's descriptors, given in random order, least like its others."""
    if len(descriptors) <= _NEIGHBOURS:
        return descriptors
    points = unit_rows(descriptors[:_COMPARED] - descriptors.mean(axis=0))
    similarity = np.partition(points @ points.T, -1 - _NEIGHBOURS)[:, -1 - _NEIGHBOURS]
    return np.asarray(descriptors[:_COMPARED][similarity <= np.quantile(similarity, share)])


def fit_recurring(pictures: Sequence[Floats], settings: VocabularySettings) -> Vocabulary:
    """Make a word of each descriptor that other pictures match best, with those matches."""
    centre, projection, points = whitened(np.concatenate(pictures), settings)
    starts = np.cumsum([0, *map(len, pictures)])

    def match(queries: Floats, picture: int) -> tuple[Floats, Ints]:
        cosines = queries @ points[starts[picture] : starts[picture + 1]].T
        return cosines.max(axis=1), starts[picture] + cosines.argmax(axis=1)

    def match_all(queries: Floats) -> list[Any]:
        found = on_all_cores(lambda picture: match(queries, picture), range(len(pictures)))
        return [np.array(part).T for part in zip(*found, strict=True)]

    cosines, places = match_all(points)
    nearest = np.argsort(-cosines, axis=1)[:, :_PICTURES]
    cosines, places = (np.take_along_axis(x, nearest, axis=1) for x in (cosines, places))
    taken, seeds = np.zeros(len(points), bool), list[int]()
    for point in np.argsort(-cosines[:, nearest.shape[1] // 2 :].mean(axis=1)):
        if len(seeds) < settings.words and taken[places[point]].mean() < _OVERLAP:
            seeds.append(point)
            taken[places[point]] = True
    words = unit_rows(points[places[seeds]].mean(axis=1))
    # The pictures that made a word match it too well. Unchecked, that would drown all else.
    rank = max(1, min(_CEILING, len(pictures) // 3))
    ceilings = np.sort(match_all(words)[0], axis=1)[:, -rank]
    spread = np.broadcast_to(points.var(axis=0) + 1e-6, words.shape).copy()
    priors = np.full(len(words), 1 / len(words), np.float32)
    return Vocabulary(centre, projection, words, spread, priors, np.ascontiguousarray(ceilings))

"""Novelty detection: how similar a picture is to the training pictures.

A score cannot tell that, as it only compares the tags with each other.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mklkernels.arrays import Bools, Floats, Ints
from mklvision.base.settings import Config
from mklvision.labels.answers import YES
from mklvision.labels.dataset import Labels

_NEIGHBOURS, _TAG_NEIGHBOURS = 5, 15
# Times `decisions.unfamiliar`: the share of the examples that each limit holds back from a yes.
_AMONG_CLASSES = 10
_CLEAR = 0.5  # a score that is always enough: halfway to the margin


@dataclass(frozen=True)
class NoveltyDetector:
    """The least similarity to the support pictures that a yes needs. With no views, it is off."""

    views: list[str]
    threshold: float
    """Below this similarity to all the support pictures, a picture is unfamiliar."""
    tag_thresholds: Floats
    """For each tag, the least similarity to its own examples."""
    least_scores: Floats
    """For each tag, the least score. If there are any, what no tag claims is unfamiliar."""
    typical_score: float = np.inf
    """From this score, which most examples reach, `tag_thresholds` do not apply."""

    @classmethod
    def off(cls, n_tags: int) -> Self:
        return cls([], -np.inf, np.full(n_tags, -np.inf), np.full(n_tags, -np.inf))

    @classmethod
    def fit(
        cls,
        config: Config,
        Ks: Mapping[str, Floats],
        labels: Labels,
        scores: Floats,
        groups: Ints,
        support: Ints,
        classes: bool,
    ) -> tuple[Self, Bools]:
        """Set the limits from the pictures that `Ks` compare, and their held-out `scores`.

        Taught only `classes`, a model will put a new kind of picture in the least unlike one. So a
        yes must then be within the range of the tag's own examples, by all views and by its score.
        Also return the pictures' `too_far`.
        """
        stored = [name for name in Ks if config.views[name].kernel != "linear"]
        views = stored if classes else reference_views(config, stored)
        off, share = cls.off(labels.shape[1]), config.decisions.unfamiliar
        if not views or not share:
            return off, np.zeros(labels.shape, bool)
        K = np.asarray(sum(Ks[name][:, support] for name in views)) / len(views)
        K[groups[:, None] == groups[support]] = -np.inf  # exclude near-duplicates
        similarity = _mean_of_best(K, _NEIGHBOURS)
        if not len(known := similarity[np.isfinite(similarity)]):
            return off, np.zeros(labels.shape, bool)
        novelty = replace(off, views=views, threshold=_lowest(known, share))
        if classes:
            to_tags = _to_tags(K, labels[support])
            examples = (labels == YES) & np.isfinite(to_tags)
            if examples.any():
                held_back = min(share * _AMONG_CLASSES, 0.5)
                low = min(np.quantile(scores[examples], held_back), _CLEAR)
                least = np.where(examples.any(axis=0), low, -np.inf)
                novelty = replace(
                    novelty,
                    tag_thresholds=_limits(to_tags, examples, held_back),
                    least_scores=least,
                    typical_score=float(np.quantile(scores[examples], 0.25)),
                )
        too_far = novelty.detect(K, labels[support], scores)[1]
        return novelty, too_far & np.isfinite(similarity)[:, None]

    def detect(self, K: Floats, support_labels: Labels, scores: Floats) -> tuple[Bools, Bools]:
        """Return which pictures are unfamiliar, and for each tag which are too far for a yes.

        `K` is the mean kernel of `views`, shape (n_pictures, n_support).
        """
        unfamiliar = _mean_of_best(K, _NEIGHBOURS) < self.threshold
        unfamiliar |= scores.max(axis=1) < min(float(self.least_scores.max()), 0)
        too_far = unfamiliar[:, None] | (scores < self.least_scores)
        if np.isfinite(self.tag_thresholds).any():
            unlike = _to_tags(K, support_labels) < self.tag_thresholds
            too_far |= unlike & (scores < self.typical_score)
        return unfamiliar, too_far


def _lowest(values: Floats, share: float) -> float:
    """Return a limit with this share of new values under it. Few values show no extremes."""
    low, middle = np.quantile(values, [min(share, 0.5), 0.5])
    return float(low - (middle - low) * min(1.0, 10 / len(values)))


def _limits(values: Floats, examples: Bools, share: float) -> Floats:
    """Return a lower limit for each tag. The tags pool how far their examples stray."""
    limits = np.full(values.shape[1], -np.inf)
    own = {t: values[examples[:, t], t] for t in np.flatnonzero(examples.any(axis=0))}
    scales = {t: (np.median(each), each.std() + 1e-9) for t, each in own.items()}
    strays = [(own[t] - middle) / spread for t, (middle, spread) in scales.items()]
    least = np.quantile(np.concatenate(strays), share)
    for t, (middle, spread) in scales.items():
        limits[t] = middle + least * spread
    return limits


def reference_views(config: Config, names: Sequence[str]) -> list[str]:
    """Return the views that best tell what is foreign. Visual words know only their own world."""
    stored = [name for name in names if config.views[name].kernel != "linear"]
    wordless = [name for name in stored if not config.views[name].vocabulary]
    return [n for n in wordless if config.views[n].pooling == "summary"] or wordless or stored


def _to_tags(K: Floats, labels: Labels) -> Floats:
    counts = np.clip((labels == YES).sum(axis=0) // 2, 1, _TAG_NEIGHBOURS)
    columns = zip((labels == YES).T, counts, strict=True)
    return np.column_stack([_mean_of_best(K[:, examples], count) for examples, count in columns])


def _mean_of_best(K: Floats, count: int) -> Floats:
    """Return the mean of each row's highest finite values, or -inf if it has none."""
    best = np.sort(K, axis=1)[:, -count:]
    finite = np.isfinite(best)
    sums = np.where(finite, best, 0).sum(axis=1)
    return np.where(finite.any(axis=1), sums / np.maximum(finite.sum(axis=1), 1), -np.inf)

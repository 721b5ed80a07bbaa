"""Novelty detection: how similar a picture is to the training pictures.

A score cannot tell that, as it only compares the tags with each other.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mklkernels.arrays import Bools, Floats, Ints, unit_rows
from mklvision.base.settings import Config
from mklvision.labels.answers import NO, YES
from mklvision.labels.dataset import Labels
from mklvision.model.exclusion import are_classes
from mklvision.model.kernels import ViewKernel

_NEIGHBOURS, _TAG_NEIGHBOURS = 5, 15
# Among classes, as multiples of `decisions.unfamiliar`: the share of held-out pictures that is
# unfamiliar, that is held back from a yes, and that is held back of any one tag.
_UNFAMILIAR, _HELD_BACK, _HELD_BACK_OF_ONE = 4, 40, 120
_MOST_HELD = 0.6
_APART = 4  # standard deviations above the other tags' pictures are near enough
_UNRELATED = 0.4  # unrelated photos seldom have this cosine with the mean of a tag's examples


@dataclass(frozen=True)
class NoveltyDetector:
    """The least similarity to the support pictures that a yes needs. With no views, it is off."""

    views: list[str]
    threshold: float
    """Below this similarity to all the support pictures, a picture is unfamiliar."""
    tag_thresholds: Floats
    """For each tag, the least similarity to its own examples."""

    @classmethod
    def off(cls, n_tags: int) -> Self:
        return cls([], -np.inf, np.full(n_tags, -np.inf))

    @classmethod
    def fit(
        cls,
        config: Config,
        tags: Sequence[str],
        kernels: Mapping[str, ViewKernel],
        Ks: Mapping[str, Floats],
        described: Mapping[str, Floats],
        labels: Labels,
        groups: Ints,
        support: Ints,
    ) -> tuple[Self, Bools]:
        """Set the limits from the pictures that `Ks` compare, with their views in `described`.

        Also return their `too_far`.
        """
        views, share = reference_views(config, list(Ks)), config.decisions.unfamiliar
        if not views or not share:
            return cls.off(len(tags)), np.zeros(labels.shape, bool)
        K = np.asarray(sum(Ks[name][:, support] for name in views)) / len(views)
        K[groups[:, None] == groups[support]] = -np.inf  # exclude near-duplicates
        similarity = _mean_of_best(K, _NEIGHBOURS)
        if not len(known := similarity[np.isfinite(similarity)]):
            return cls.off(len(tags)), np.zeros(labels.shape, bool)
        classes = are_classes(labels, tags)
        low, middle = np.quantile(known, [min(share * (_UNFAMILIAR if classes else 1), 0.5), 0.5])
        threshold = low - (middle - low) * min(
            1.0, 10 / len(known)
        )  # few pictures show no extremes

        tag_thresholds = np.full(len(tags), -np.inf)
        # Taught only classes, a model has never seen a picture with none of them, and will put one
        # in the least unlike class. Only the network's summary was found to tell those apart.
        if classes and config.views[views[0]].pooling == "summary":
            view, summaries = kernels[views[0]], described[views[0]]
            to_tags = _to_tags(K, labels[support])
            usable = np.isfinite(to_tags)
            examples, others = (labels == YES) & usable, (labels == NO) & usable
            # Pictures from a narrow domain, such as steel, need less: `threshold` guards them.
            breadth = 1 - np.vecdot(view.centre, view.centre)
            of_all, of_one = np.minimum(
                share * breadth**2 * np.array([_HELD_BACK, _HELD_BACK_OF_ONE]), _MOST_HELD
            )
            for t in np.flatnonzero(examples.any(axis=0) & others.any(axis=0)):
                own, rest = to_tags[examples[:, t], t], to_tags[others[:, t], t]
                tag_thresholds[t] = min(
                    np.quantile(to_tags[examples], of_all),
                    np.quantile(own, of_one),  # a varied tag
                    rest.mean() + _APART * rest.std(),  # one that stands well apart
                )
                # A few examples of a few tags do not show how close an unrelated picture comes.
                if np.median(own) > np.quantile(rest, 0.8):  # the tag is about what is pictured
                    negatives = view.rows(synthetic_negatives(summaries[labels[:, t] == YES]))
                    kept = support[labels[support, t] == YES]
                    to_kept = view.kernel(negatives, view.rows(summaries[kept]))
                    theirs = _to_tags(to_kept, labels[kept][:, [t]])
                    tag_thresholds[t] = max(
                        tag_thresholds[t], min(theirs.mean(), np.quantile(own, _MOST_HELD))
                    )
        novelty = cls(views, float(threshold), tag_thresholds)
        too_far = novelty.detect(K, labels[support])[1]
        return novelty, too_far & np.isfinite(similarity)[:, None]

    def detect(self, K: Floats, support_labels: Labels) -> tuple[Bools, Bools]:
        """Return which pictures are unfamiliar, and for each tag which are too far for a yes.

        `K` is the mean kernel of `views`, shape (n_pictures, n_support).
        """
        unfamiliar = _mean_of_best(K, _NEIGHBOURS) < self.threshold
        too_far = np.repeat(unfamiliar[:, None], len(self.tag_thresholds), axis=1)
        if np.isfinite(self.tag_thresholds).any():
            too_far |= _to_tags(K, support_labels) < self.tag_thresholds
        return unfamiliar, too_far


def reference_views(config: Config, names: Sequence[str]) -> list[str]:
    """Return the views that best tell what is foreign. Visual words know only their own world."""
    stored = [name for name in names if config.views[name].kernel != "linear"]
    wordless = [name for name in stored if not config.views[name].vocabulary]
    return [n for n in wordless if config.views[n].pooling == "summary"] or wordless or stored


def synthetic_negatives(examples: Floats) -> Floats:
    """Return made-up class tokens whose cosine with the mean of `examples` is `_UNRELATED`."""
    mean = unit_rows(unit_rows(examples.astype(np.float32)).mean(axis=0, keepdims=True))
    noise = np.random.default_rng(0).standard_normal((32, mean.shape[1]), np.float32)
    return np.asarray(_UNRELATED * mean + np.sqrt(1 - _UNRELATED**2) * unit_rows(noise))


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

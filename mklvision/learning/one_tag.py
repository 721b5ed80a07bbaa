"""Learning from examples of a tag and nothing else: the score is the mean similarity to them.

No picture shows what the tag is not, so the "probability" only places a picture among the
examples: a typical one has 0.5, and the least typical about 0.1.
"""

from dataclasses import replace

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklvision.base.settings import Config
from mklvision.model.novelty import reference_views
from mklvision.model.parameters import Learned, Setting


def for_one_tag(config: Config) -> Config:
    """Keep the views that can tell the examples from pictures that they have never met."""
    return config.with_views(reference_views(config, list(config.views)) or config.views)


def learn_similarity(Ks: Floats, groups: Ints, n_tags: int) -> tuple[Learned, Floats]:
    """Return the same as `learn`, for tags that every picture has."""
    n_views, n, _ = Ks.shape
    others = groups[:, None] != groups if np.ptp(groups) else ~np.eye(n, dtype=bool)
    others |= n == 1  # a lone example can only be held against itself
    held_out = (Ks.mean(axis=0) * others).sum(axis=1) / others.sum(axis=1)
    low, middle = np.quantile(held_out, [0.05, 0.5])
    slope = np.log(9) / max(middle - low, 0.05 * abs(middle), 1e-9)
    learned = replace(
        Learned.plain(Setting(np.inf, 1.0), n_views, n, n_tags),
        sigmoids=np.tile([[slope], [-slope * middle]], n_tags),
        held_out=np.tile(held_out[:, None], n_tags).astype(np.float32),
    )
    return learned, np.full((n_tags, n), 1 / n)

"""Training 20 tags on synthetic views of `default`'s sizes, from 10,000 and 100,000 pictures.

Everything but hashing, vocabularies and extraction runs as in `train`, cross-validation included.
"""

import sys
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import numpy as np

from common import empty_cache, run
from mklkernels.parallel import on_all_cores
from mklvision import Dataset, load_config
from mklvision.base.cache import Cache
from mklvision.base.progress import silent
from mklvision.learning import collection, preparation, training
from mklvision.views import extraction
from mklvision.views.described import Described

WIDTHS = {
    "overall": 384,
    "extremes": 768,
    "coarse-words": 64,
    "colour": 384,
    "gradients": 36,
    "texture": 177,
    "contrast": 168,
}
SIGNAL = {"colour": 0.1, "gradients": 0.1, "texture": 0.1, "contrast": 0.1}


def train(n):
    rng, config = np.random.default_rng(0), load_config("fast")
    labels = np.where(rng.random((n, 20)) < np.geomspace(0.02, 0.3, 20), 1, -1).astype(np.int8)
    widths = [WIDTHS.get(name, 1024) for name in config.views]
    # A picture is a mix of 20 tags, each at some strength, and of 40 other things.
    causes = np.hstack([(labels > 0) * rng.uniform(1.5, 8, (n, 20)), np.zeros((n, 40))])
    causes = (causes + rng.normal(0, 0.6, (n, 60))).astype(np.float32)
    mixing = np.hstack(
        [
            rng.normal(0, 0.2 * SIGNAL.get(v, 1), (60, w))
            for v, w in zip(config.views, widths, strict=True)
        ]
    ).astype(np.float32)

    class Synthetic:
        key = "synthetic"

        def __init__(self, *_):
            pass

        def stream(self, paths):
            return on_all_cores(self.describe, paths)

        def describe(self, path):
            noise = np.random.default_rng(int(path.name)).standard_normal(sum(widths), np.float32)
            values = np.maximum(causes[int(path.name)] @ mixing + noise, 0).astype(np.float16)
            return Described(
                path,
                path.name,
                dict(zip(config.views, np.split(values, np.cumsum(widths)), strict=False)),
            )

    dataset = Dataset([Path(str(i)) for i in range(n)], list("abcdefghijklmnopqrst"), labels)
    with (
        patch.object(collection, "look_up", lambda path, _: (path.name, path, None)),
        patch.object(
            preparation, "find_vocabularies", lambda *_: dict.fromkeys(config.vocabularies)
        ),
        patch.object(extraction, "Extractor", Synthetic),
        closing(Cache()) as cache,
    ):
        pictures = preparation.collect(dataset, cache, silent)
        return training.train(preparation.prepare(pictures, config, cache, silent), silent)


if __name__ == "__main__":
    with empty_cache():
        if sys.argv[1:]:
            train(int(sys.argv[1]))
        else:
            (small, _), (large, peak) = (
                run(sys.executable, __file__, n) for n in (10_000, 100_000)
            )
            print(f"{small:.0f} s and {large:.0f} s: {large / small:.1f}x, in {peak:.1f} GB")

"""mAP from names and a few pictures a tag: python few_examples.py VOC2007 [val|train] [SEEDS]

The pictures come from `train`, with all their labels. They are scored on `val`, or on a third of
`train` that they are not drawn from, which is what settings are chosen on.
"""

import sys

import numpy as np

from common import keep_tokens, voc_splits
from mklvision import Tagger, load_config


def main(root, split="val", seeds="5"):
    keep_tokens()
    (train, test), config = voc_splits(root, split), load_config()

    def show(name, taggers):
        found = [tagger.evaluate(test) for tagger in taggers]
        maps = [100 * e.map for e in found]
        precision, recall = np.mean([(e.precision or np.nan, e.recall) for e in found], axis=0)
        print(
            f"{name}: mAP {np.mean(maps):.2f} ({min(maps):.2f} to {max(maps):.2f}), "
            f"yes precision {precision:.3f} recall {recall:.3f}",
            flush=True,
        )

    def taught(count, names=True, shuffled=False):
        for seed in range(int(seeds)):
            rng = np.random.default_rng(seed)
            picks = [rng.choice(np.flatnonzero(y > 0), count, False) for y in train.labels.T]
            data = train.take(np.unique(picks).tolist())
            order = rng.permutation(train.tags).tolist()
            wrong = dict(zip(order, np.roll(order, 1).tolist(), strict=True)) if shuffled else {}
            yield Tagger.train(
                data, config.model_copy(update={"names": names, "descriptions": wrong})
            )

    show("names alone", [Tagger.from_names(train.tags)])
    for count in (1, 3, 10):
        show(f"{count} a tag", taught(count))
    show("10 a tag, no names", taught(10, names=False))
    show("10 a tag, names shuffled", taught(10, shuffled=True))


if __name__ == "__main__":
    main(*sys.argv[1:])

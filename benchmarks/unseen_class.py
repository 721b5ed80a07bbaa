"""Yeses on a folder per class, and on each class when it is left out of training.

python unseen_class.py FOLDER [test|train] [PRESET]

Every fourth file of each folder trains, and the rest test. With `train`, which is what settings are
chosen on, a third of the training files test instead.
"""

import sys

import numpy as np

from common import keep_tokens
from mklvision import Tagger, read_dataset


def main(folder, split="test", config="default"):
    keep_tokens()
    data = read_dataset(folder)
    classes = data.labels.argmax(axis=1)
    places = np.concatenate([np.arange(count) for count in np.bincount(classes)])
    tests = places % 4 > 0 if split == "test" else places % 12 == 0
    trains, test = (places % 4 == 0) & ~tests, data.take(np.flatnonzero(tests).tolist())
    e = Tagger.train(data.take(np.flatnonzero(trains).tolist()), config).evaluate(test)
    print(f"accuracy {e.accuracy:.3f}, yes precision {e.precision:.3f} recall {e.recall:.3f}")
    shares = []
    for t, tag in enumerate(data.tags):
        others = data.with_tags([u for u in range(len(data.tags)) if u != t])
        tagger = Tagger.train(others.take(np.flatnonzero(trains & (classes != t)).tolist()), config)
        unseen = (classes == t) & (tests if split == "test" else tests | trains)
        said = tagger.annotate([data.pictures[i] for i in np.flatnonzero(unseen)])
        shares.append(
            np.mean([(bool(a.tags), not a.tags and not a.to_review) for a in said], axis=0)
        )
        print("without {}: {:.1%} get a yes, {:.1%} no row".format(tag, *shares[-1]), flush=True)
    print("mean: {:.1%} get a yes, {:.1%} no row".format(*np.mean(shares, axis=0)))


if __name__ == "__main__":
    main(*sys.argv[1:])

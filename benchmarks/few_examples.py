"""VOC `val` mAP from ten training pictures a tag, with all their labels known, for five seeds."""

import numpy as np

from common import arguments
from mklvision import Tagger, read_dataset

root = arguments(__doc__, voc="one year of a VOCdevkit").voc
train, maps = read_dataset(root, "train"), []
for seed in range(5):
    rng = np.random.default_rng(seed)
    picks = [rng.choice(np.flatnonzero(column > 0), 10, replace=False) for column in train.labels.T]
    tagger = Tagger.train(train.take(np.unique(picks).tolist()))
    maps.append(100 * tagger.evaluate(root, split="val").map)
    print(f"seed {seed}: {maps[-1]:.2f}")
print(f"mean: {np.mean(maps):.2f}")

"""Precision and recall of the decisions on VOC `val`, from several kinds of training labels."""

from dataclasses import replace

import numpy as np

from common import arguments, keep_tokens
from mklvision import Dataset, Tagger, read_dataset

root = arguments(__doc__, voc="one year of a VOCdevkit").voc
keep_tokens()
train, val = read_dataset(root, "train"), read_dataset(root, "val")


def show(name: str, data: Dataset, config: str) -> None:
    e = Tagger.train(data, config).evaluate(val)
    print(
        f"{name}: mAP {100 * e.map:.1f}, yes precision {e.precision:.3f} recall {e.recall:.3f}, "
        f"with review {e.recall_with_review:.3f} for {e.to_review:.1%} of the pictures",
        flush=True,
    )


for preset in ("default", "accurate"):
    show(f"all labels, {preset}", train, preset)
for seed in range(3):
    kept = (train.labels > 0) & (np.random.default_rng(seed).random(train.labels.shape) < 0.3)
    show(
        f"70% hidden, seed {seed}",
        replace(train, labels=kept.astype(np.int8), complete=False),
        "fast",
    )

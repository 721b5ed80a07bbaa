"""Precision and recall of the decisions on VOC `val`, from several kinds of training labels."""

from dataclasses import replace

import numpy as np

from common import arguments
from mklvision import Dataset, Tagger, read_dataset

ANIMALS = ["bird", "cat", "cow", "dog", "horse"]

root = arguments(__doc__, voc="one year of a VOCdevkit").voc
train, val = read_dataset(root, "train"), read_dataset(root, "val")


def show(name: str, data: Dataset) -> None:
    e = Tagger.train(data).evaluate(val)
    print(
        f"{name}: mAP {100 * e.map:.1f}, yes precision {e.precision:.3f} recall {e.recall:.3f}, "
        f"with review {e.recall_with_review:.3f} for {e.to_review:.1%} of the pictures",
        flush=True,
    )


def draw(tags: list[str], count: int, seed: int) -> list[np.ndarray]:
    rng, columns = np.random.default_rng(seed), [train.tags.index(tag) for tag in tags]
    return [rng.choice(np.flatnonzero(train.labels[:, t] > 0), count, False) for t in columns]


show("all labels", train)
for seed in range(3):
    kept = (train.labels > 0) & (np.random.default_rng(seed).random(train.labels.shape) < 0.3)
    show(f"70% hidden, seed {seed}", replace(train, labels=kept.astype(np.int8), complete=False))
for seed in range(3):
    show(f"10 a tag, seed {seed}", train.take(np.unique(draw(train.tags, 10, seed)).tolist()))


def from_folders(tags: list[str], count: int, loose: int, seed: int) -> np.ndarray:
    """Teach as from a folder per tag, with `loose` other pictures, and tag a third of `val`.

    Return the right yeses, the wrong ones, and the true tags.
    """
    picks, none = draw(tags, count, seed), (train.labels_for(tags) < 0).all(axis=1)
    rows = np.union1d(picks, np.random.default_rng(seed).choice(np.flatnonzero(none), loose, False))
    labels = np.array([np.isin(rows, pick) for pick in picks], np.int8).T
    tagger = Tagger.train(Dataset([train.pictures[i] for i in rows], tags, labels, False))
    said, truth = tagger.annotate(val.pictures[seed::3]), val.labels_for(tags)[seed::3]
    yes = np.array([[tag in a.tags for tag in tags] for a in said])
    return np.sum([yes & (truth > 0), yes & (truth < 0), truth > 0], axis=(1, 2))


for tags, count in ((["cat", "dog"], 12), (["bicycle", "cat", "dog"], 12), (ANIMALS, 30)):
    for loose in (0, 50):
        right, wrong, true = sum(from_folders(tags, count, loose, seed) for seed in range(3))
        print(
            f"{count} each of {tags} and {loose} others: "
            f"precision {right / (right + wrong):.2f}, recall {right / true:.2f}",
            flush=True,
        )

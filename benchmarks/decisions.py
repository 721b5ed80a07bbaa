"""Precision and recall of the decisions on VOC `val`, from four kinds of training labels."""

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

truth = val.labels_for(ANIMALS) > 0
no_animal = (val.labels_for([*ANIMALS, "sheep"]) < 0).all(axis=1)
for seed in range(3):  # as from a folder per animal
    picks = draw(ANIMALS, 30, seed)
    rows = np.unique(picks)
    labels = np.array([np.isin(rows, pick) for pick in picks], np.int8).T
    tagger = Tagger.train(Dataset([train.pictures[i] for i in rows], ANIMALS, labels, False))
    said = tagger.annotate(val.pictures)
    yes = np.array([[tag in a.tags for tag in ANIMALS] for a in said])
    print(
        f"five animals, seed {seed}: a yes for {yes[no_animal].any(axis=1).mean():.1%} with none, "
        f"the right one for {(yes & truth).any(axis=1)[truth.any(axis=1)].mean():.1%}; unfamiliar "
        f"are {np.mean([a.unfamiliar for a in said], where=no_animal):.0%} of those with none",
        flush=True,
    )

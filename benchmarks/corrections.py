"""The loop of correcting: python corrections.py VOC2007 [val|train] [SEED] [PRESET]

Train on 12 examples of each tag and 50 other pictures. Then, twice: tag 200 new photos, answer
every review, set the wrong yeses to no, leave the right ones alone, and train again with --from. At
last, add a folder of 12 examples of a new tag. All of those come from `train`, with VOC's labels as
the person. It prints the mean F1 of `yes` on photos that were never touched: `val`, or the rest of
`train`, which is what settings are chosen on.
"""

import csv
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from common import keep_tokens
from mklvision import Tagger, read_dataset, write_annotations

SETS = [
    (["dog", "car", "bicycle"], "cat"),
    (["cat", "horse", "train"], "bus"),
    (["bird", "boat", "bus"], "horse"),
    (["person", "sofa", "tvmonitor"], "dog"),
    (["sheep", "motorbike", "aeroplane", "bottle"], "cow"),
]


def link(pictures, folder):
    folder.mkdir(parents=True)
    for picture in pictures:
        (folder / picture.name).symlink_to(picture.resolve())
    return folder


def correct(table, truth):
    with table.open(newline="") as file:
        header, *rows = csv.reader(file)
    for row in rows:
        if label := truth[Path(row[0]).name][row[1]]:
            row[3] = "yes" if label > 0 else "no"
    with table.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def scores(tagger, data, tags):
    """Return the means of precision, recall and F1 over the tags."""
    said, figures = tagger.annotate(data.pictures), []
    for tag in tags:
        labels = data.labels[:, data.tags.index(tag)]
        yes = np.array([tag in a.tags for a in said]) & (labels != 0)
        right, examples = (yes & (labels > 0)).sum(), (labels > 0).sum()
        figures.append(
            [right / max(yes.sum(), 1), right / examples, 2 * right / (yes.sum() + examples)]
        )
    return np.mean(figures, axis=0)


def run(train, val, tags, later, seed, config, home):
    os.environ["MKLVISION_DATA"] = str(home / "data")
    free = list(np.random.default_rng(seed).permutation(len(train.pictures)))
    truth = {
        p.name: dict(zip(train.tags, row, strict=True))
        for p, row in zip(train.pictures, train.labels, strict=True)
    }

    def draw(count, wanted=lambda labels: True):
        rows = [row for row in free if wanted(truth[train.pictures[row].name])][:count]
        free[:] = [row for row in free if row not in rows]
        return [train.pictures[row] for row in rows]

    for tag in tags:
        link(draw(12, lambda labels: labels[tag] > 0), home / "tagged" / tag)
    link(draw(50, lambda labels: all(labels[tag] < 0 for tag in tags)), home / "tagged" / "other")
    link(draw(12, lambda labels: labels[later] > 0), home / "more" / later)
    rounds = [link(draw(200), home / f"photos-{i}") for i in (1, 2)]
    untouched = val or train.take(free)

    tagger = Tagger.train(home / "tagged", config, tags=tags)
    figures, worse = [scores(tagger, untouched, tags)], []
    for photos in rounds:
        write_annotations(tagger.stream(photos), table := home / "tags.csv")
        correct(table, truth)
        old, (tagger, _) = tagger, tagger.retrain(table)
        figures.append(scores(tagger, untouched, tags))
        worse += old.regressions(tagger)
    added = tagger.retrain(home / "more")[0]
    anew = Tagger.train([home / "tagged", home / "more"], config, tags=[*tags, later])
    print(
        f"{', '.join(tags):38}",
        " -> ".join("{2:.3f} ({0:.2f}, {1:.2f})".format(*each) for each in figures),
        "| {}: {:.2f}, {:.2f} added; {:.2f}, {:.2f} anew".format(
            later, *scores(added, untouched, [later])[:2], *scores(anew, untouched, [later])[:2]
        ),
        *worse,
        *tagger.regressions(added),
        flush=True,
    )


def main(root, split="val", seed="0", config="default"):
    keep_tokens()
    train, val = read_dataset(root), read_dataset(root, "val") if split == "val" else None
    print("F1 (precision, recall) in each round | the new tag's precision and recall")
    for number, (tags, later) in enumerate(SETS):
        with tempfile.TemporaryDirectory() as home:
            run(train, val, tags, later, 10 * int(seed) + number, config, Path(home))


if __name__ == "__main__":
    main(*sys.argv[1:])

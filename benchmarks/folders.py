"""A few folders and a mixed collection.

python folders.py VOC2007 [val|train] [PRESET] [SIZES] [SEED]

The 20 tags are dealt into sets of each of SIZES, such as 1,2,3. Each tag has 12 examples, which say
nothing of their other tags. It prints the tags' mean precision and recall of `yes`, with and
without learning from the collection that is scored, and how many reviews are true tags.
"""

import logging
import sys

import numpy as np

from common import keep_tokens, voc_splits
from mklvision import Dataset, Tagger


def counts(tagger, test, tags):
    """Yield for each tag: right yeses, all yeses, true tags, true reviews, all reviews."""
    said = tagger.annotate(test.pictures)
    for tag, truth in zip(tags, test.labels_for(tags).T, strict=True):
        decisions = np.array([a.decisions[tag] for a in said])[truth != 0]
        yes, review, true = decisions == "yes", decisions == "review", truth[truth != 0] > 0
        yield (yes & true).sum(), yes.sum(), true.sum(), (review & true).sum(), review.sum()


def main(root, split="val", config="default", sizes="1,2,3", seed="0"):
    keep_tokens()
    logging.disable(logging.WARNING)
    train, test = voc_splits(root, split)
    for size in map(int, sizes.split(",")):
        rng = np.random.default_rng([int(seed), size])
        found, claims = {"alone": [], "with the collection": []}, 0
        for columns in np.array_split(rng.permutation(20), -(-20 // size)):
            tags = [train.tags[t] for t in columns]
            picks = [rng.choice(np.flatnonzero(train.labels[:, t] > 0), 12, False) for t in columns]
            rows = np.unique(picks)
            labels = np.array([np.isin(rows, pick) for pick in picks], np.int8).T
            data = Dataset([train.pictures[i] for i in rows], tags, labels, complete=False)
            for way, collection in zip(found, (None, test.pictures), strict=True):
                tagger = Tagger.train(data, config, collection=collection)
                found[way] += counts(tagger, test, tags)
                claims += tagger.expected_quality().precision is not None
        for way, rows in found.items():
            right, yes, true, worth, reviews = np.array(rows).T
            some = yes > 0
            print(
                f"{size} tags, {way}: precision {np.mean(right[some] / yes[some]):.3f}, "
                f"recall {np.mean(right / true):.3f}, {(yes == 0).sum()} tags with no yes; "
                f"{worth.sum()} of {reviews.sum()} reviews are true; {claims} precisions claimed",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])

"""A few folders and a mixed collection.

python folders.py VOC2007 [val|train] [PRESET] [SIZES] [SEEDS]

For each of SEEDS, such as 0,1,2, the 20 tags are dealt into sets of each of SIZES, such as 1,2,3.
Each tag has 12 examples, which say nothing of their other tags. It prints the tags' mean precision
and recall of `yes`, with and without learning from the collection that is scored; how many reviews
are true tags; and how many of the spot check's intervals hold the precision of all the yeses. The
spot check is answered from the labels, and a difficult object counts as a yes there.
"""

import logging
import sys
from dataclasses import replace
from itertools import product

import numpy as np

from common import keep_tokens, voc_splits
from mklvision import Dataset, Tagger


def counts(tagger, test, tags):
    """Yield for each tag: right yeses, all yeses, true tags, true reviews, all reviews; and
    whether its spot check is a sample, not all the yeses, and whether that interval holds."""
    said = tagger.annotate(test.pictures)
    tagged = [a.path for a in said if a.tags]
    spot = tagger.spot_check(tagged)[1] if tagged else None
    for tag, truth in zip(tags, test.labels_for(tags).T, strict=True):
        right = {a.digest: t >= 0 for a, t in zip(said, truth, strict=True) if tag in a.tags}
        is_sample, holds = bool(right) and not spot.tags[tag].is_whole, False
        if is_sample:
            answers = [right[q.digest] for q in spot.questions if tag in q.decisions]
            low, high = replace(spot.tags[tag], right=sum(answers)).interval
            holds = low <= np.mean(list(right.values())) <= high
        decisions = np.array([a.decisions[tag] for a in said])[truth != 0]
        yes, review, true = decisions == "yes", decisions == "review", truth[truth != 0] > 0
        yield *map(np.sum, (yes & true, yes, true, review & true, review)), is_sample, holds


def show(name, rows):
    right, yes, true, worth, reviews, samples, hold, claims = np.array(rows).T
    some = yes > 0
    print(
        f"{name}: precision {np.mean(right[some] / yes[some]) if some.any() else np.nan:.3f}, "
        f"recall {np.mean(right / true):.3f}, {(~some).sum()} of {len(yes)} tags with no yes; "
        f"{worth.sum()} of {reviews.sum()} reviews are true; {claims.sum()} precisions claimed; "
        f"{hold.sum()} of {samples.sum()} spot checks' intervals hold",
        flush=True,
    )


def main(root, split="val", config="default", sizes="1,2,3", seeds="0,1,2,3,4"):
    keep_tokens()
    logging.disable(logging.WARNING)
    (train, test), found = voc_splits(root, split), {}
    ways = {"alone": None, "with the collection": test.pictures}
    for seed, size in product(map(int, seeds.split(",")), map(int, sizes.split(","))):
        rng = np.random.default_rng([seed, size])
        for columns in np.array_split(rng.permutation(20), -(-20 // size)):
            tags = [train.tags[t] for t in columns]
            picks = [rng.choice(np.flatnonzero(train.labels[:, t] > 0), 12, False) for t in columns]
            rows = np.unique(picks)
            labels = np.array([np.isin(rows, pick) for pick in picks], np.int8).T
            data = Dataset([train.pictures[i] for i in rows], tags, labels, complete=False)
            for way, collection in ways.items():
                tagger = Tagger.train(data, config, collection=collection)
                claims = tagger.expected_quality().precision is not None
                own = found.setdefault(f"{size} tags, {way}", [])
                own += [(*row, claims) for row in counts(tagger, test, tags)]
        for name in (f"{size} tags, {way}" for way in ways):
            show(f"Up to seed {seed}, {name}", found[name])


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Where the tags are on VOC: python places.py VOC2007 BOXES.json [val|train] [CASES]

BOXES.json has the photos' boxes in COCO's form. Models learn from `train`, and are scored on `val`,
or on a third of `train` that they have not seen, which is what settings are chosen on. CASES are
some of tags,few,names,fast,boxes0,boxes1,boxes2; or else speed, which needs quiet cores.
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from common import MKLVISION, empty_cache, keep_tokens, run, seconds, voc_splits
from mklvision import Tagger, read_dataset
from mklvision.learning import training


def with_boxes(data, boxes, wanted):
    """Give each picture its boxes of the tags that `wanted` marks."""
    rows = zip(data.pictures, wanted, strict=True)
    own = [[b for b in boxes[p.name] if row[data.tags.index(b.tag)]] for p, row in rows]
    return replace(data, boxes=own)


def some_examples(data, count, seed=0):
    """Mark `count` random examples of each tag."""
    rng, chosen = np.random.default_rng(seed), np.zeros(data.labels.shape, bool)
    for t, labels in enumerate(data.labels.T):
        chosen[rng.choice(np.flatnonzero(labels > 0), count, False), t] = True
    return chosen


def speed(train, test):
    with empty_cache() as scratch:
        Tagger.train(train.take(range(60))).locate(test.pictures[0])  # converts and compiles
        spent, with_maps = [], training.with_maps

        def timed(*given):
            spent.append(seconds(lambda: found.append(with_maps(*given))))
            return found[-1]

        training.with_maps, found = timed, []
        whole = seconds(lambda: Tagger.train(train.take(range(60, 460))).save(scratch / "m.mklv"))
        print(f"Maps add {spent[0] / (whole - spent[0]):.1%} to a first training on 400 photos")
        times = {"annotate": [], "locate": []}
        for turn, name in enumerate(["annotate", "locate", "locate", "annotate"]):
            (folder := scratch / str(turn)).mkdir()
            for photo in test.pictures[1:151]:  # other bytes at the end make it new to the cache
                (folder / photo.name).write_bytes(photo.read_bytes() + bytes([turn]))
            output = folder.with_suffix(".json" if name == "locate" else ".csv")
            times[name].append(run(*MKLVISION, name, scratch / "m.mklv", folder, "-o", output)[0])
        print(f"locate takes {sum(times['locate']) / sum(times['annotate']):.2f}x annotate's time")


def main(root, boxes, split="val", cases=""):
    train, test = voc_splits(root, split)
    if cases == "speed":
        return speed(train, test)
    keep_tokens()
    drawn = read_dataset(boxes, images=Path(root, "JPEGImages"))
    boxes = {path.name: own for path, own in zip(drawn.pictures, drawn.boxes, strict=True)}
    test = with_boxes(test, boxes, test.labels > 0)

    def from_boxes(seed):
        return Tagger.train(with_boxes(train, boxes, some_examples(train, 10, seed)))

    taggers = {
        "tags": lambda: Tagger.train(train),
        **{f"boxes{seed}": partial(from_boxes, seed) for seed in range(3)},
        "few": lambda: Tagger.train(
            train.take(np.flatnonzero(some_examples(train, 5).any(axis=1)).tolist())
        ),
        "names": lambda: Tagger.from_names(train.tags),
        "fast": lambda: Tagger.train(train, "fast"),
    }
    for name in cases.split(",") if cases else taggers:
        found = (tagger := taggers[name]()).evaluate(test).places
        placeless = np.array(tagger.tags)[~tagger.model.locator.placed].tolist()
        print(
            f"{name}: pointing {100 * found.pointing:.1f}, CorLoc {100 * found.corloc:.1f}, "
            f"detection AP {100 * found.ap:.1f}; no place for {placeless}",
            flush=True,
        )
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])

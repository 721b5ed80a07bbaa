"""Defects from good parts alone: python normal.py DATA [CASES] [PEER]

DATA has MVTec AD's layout. CASES are some of:

    all      all the good training pictures
    plain    the same with the distances alone, and with equal kernel weights
    tokens   all of them, with 1024 tokens
    few      16 of them, drawn three times
    defects  all of them and one picture of each kind of defect, whose parts are then not scored
    speed    from files to decisions, with an empty cache
    peer     anomalib's PatchCore, run by the Python that PEER names
    classes  DATA is one class of pictures, which is good. Those in the folders beside it are not
"""

import os
import subprocess
import sys
import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image

from common import empty_cache
from mklvision import Tagger, load_config, read_dataset
from mklvision.evaluation.places import PlaceTally
from mklvision.evaluation.quality import auroc
from mklvision.model.anomaly import AnomalyLocator

RATES = (0.01, 0.05, 0.1, 0.2)


def parts_of(test):
    """Number the parts. Magnetic tiles with near numbers in their names are one part."""
    numbers = np.array([int(path.stem.rpartition("_")[2]) for path in test.pictures])
    ordered = np.sort(numbers)
    return np.searchsorted(ordered[1:][np.diff(ordered) > 400], numbers, "right")


def show(name, tagger, test, rates=RATES):
    """Print the AUROC and the pointing, as `mklvision evaluate` has them, and the false alarms."""
    found, good = tagger.locate(test.pictures, everything=True), test.labels[:, 0] < 0
    chances = np.array([each.annotation.probabilities["anomaly"] for each in found])
    slope, offset = tagger.model.learned.sigmoids[:, 0]
    scores = (np.log(chances / (1 - chances)) - offset) / slope
    subsets = {name: np.ones(len(good), bool)}
    if len(good) == 461:  # of the magnetic tiles, every third was used in development
        subsets["  the other tiles"] = parts_of(test) % 3 > 0
    for title, rows in subsets.items():
        tally = PlaceTally()
        for row in np.flatnonzero(rows):
            tally.add(found[row], "anomaly", test.boxes[row])
        places, area = tally.quality(), auroc(scores[rows & ~good], scores[rows & good])
        print(f"{title}: {rows.sum()} pictures, AUROC {area:.3f}", end=", ")
        print(f"peak on the defect {places.pointing:.1%}, CorLoc {places.corloc:.1%}")
    for rate in rates:
        yes = tagger.aiming_at(false_alarms=rate).model.probabilities(scores[:, None])[:, 0] >= 0.5
        print(f"  at {rate:.0%}: false alarms {yes[good].mean():.1%}", end=", ")
        print(f"found {yes[~good].mean():.1%}")
    kinds = np.array([path.parent.name for path in test.pictures])
    for kind in np.unique(kinds[~good]):
        rows = [row for row in np.flatnonzero(kinds == kind) if test.boxes[row]]
        on, near = np.mean([hits(found[row], test.boxes[row]) for row in rows], axis=0)
        print(f"  {kind}: AUROC {auroc(scores[kinds == kind], scores[good]):.3f}", end=", ")
        print(f"peak on the defect {on:.0%}, within 5 pixels {near:.0%}, of {len(rows)}")


def hits(located, boxes):
    """Tell whether the peak is on a defect, and whether it is within five pixels of one."""
    steps = [step for step in np.ndindex(11, 11) if np.hypot(*np.subtract(step, 5)) <= 5]
    points = (np.add(located.detections[0].peak, steps) - 5) / located.size
    on = [any(box.contains(*point) for box in boxes) for point in points]
    return on[steps.index((5, 5))], any(on)


def settings(**changes):
    config = load_config()
    return config.model_copy(update={"normal": config.normal.model_copy(update=changes)})


def distances_alone(tagger):
    """Return a tagger that goes by the plain mean of the distances. Its threshold means nothing."""
    detector = tagger.model.detector
    usual, spread = np.array([1e3, 0, 1e3]), np.array([1, 0.02, 1])
    only = replace(detector, usual=usual, spread=spread)
    return Tagger(replace(tagger.model, locator=AnomalyLocator.of_detector(only)))


@cache
def usual(root):
    return Tagger.train_normal(root)


def everything(root, train, test):
    show("MKL", tagger := usual(root), test)
    print("  weights:", {name: round(w, 2) for name, w in tagger.view_weights["anomaly"].items()})


def plain(root, train, test):
    show("Distances alone", distances_alone(usual(root)), test, ())
    show("Equal weights", Tagger.train_normal(train, settings(p=np.inf)), test)


def tokens(root, train, test):
    show("1024 tokens", Tagger.train_normal(train, settings(tokens=1024)), test)


def few(root, train, test):
    for seed in range(3):
        rows = np.random.default_rng(seed).choice(len(train.pictures), 16, replace=False)
        show(f"16 pictures, draw {seed}", Tagger.train_normal(train.take(rows.tolist())), test)


def defects(root, train, test):
    kinds, parts = np.array([path.parent.name for path in test.pictures]), parts_of(test)
    taught = [np.flatnonzero(kinds == kind)[0] for kind in np.unique(kinds[kinds != "good"])]
    rest = test.take(np.flatnonzero(~np.isin(parts, parts[taught])).tolist())
    show("No real defect", usual(root), rest)
    show(f"{len(taught)} real defects", Tagger.train_normal([train, test.take(taught)]), rest)


def speed(root, train, test):
    tagger = usual(root)
    tagger.annotate(Image.new("RGB", (99, 99)))
    with patch.dict(os.environ), empty_cache():
        for step in (tagger.annotate, tagger.locate):  # the network is loaded, as the peer's is
            files = test.pictures[step == tagger.locate :: 2]
            wall, cpu = time.perf_counter(), time.process_time()
            step(files)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            print(f"{step.__name__}: {wall / len(files):.3f} s, CPU {cpu / len(files):.3f} s")


def classes(root):
    others = sorted(path for path in root.parent.iterdir() if path.is_dir() and path != root)
    odd = [path for other in others for path in sorted(other.iterdir())[::4][: 45 // len(others)]]
    files = sorted(root.iterdir())
    found = Tagger.train_normal(files[:100:4]).annotate([*files[1:100:4], *odd])
    good, bad = np.split(np.array([each.probabilities["anomaly"] for each in found]), [25])
    print(f"AUROC {auroc(bad, good):.3f}, false alarms {(good >= 0.5).mean():.1%}")


def main(root, cases="all,few,speed", peer=None):
    root = Path(root)
    for case in cases.split(","):
        if case == "peer":
            script, environment = Path(__file__).with_name("patchcore.py"), dict(os.environ)
            environment.pop("PYTHONPATH", None)
            subprocess.run([peer, script, root], check=True, env=environment)
        elif case == "classes":
            classes(root)
        else:
            run = {
                "all": everything,
                **{f.__name__: f for f in (plain, tokens, few, defects, speed)},
            }[case]
            run(root, read_dataset(root), read_dataset(root, testing=True))


if __name__ == "__main__":
    main(*sys.argv[1:])

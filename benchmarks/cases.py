"""What everything.py times in a process of its own: library calls, and the floors.

Each function prepares and warms up, and returns what is to be timed.
"""

import csv
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def warm(model):
    import numpy as np

    from mklvision import Tagger

    tagger = Tagger.load(model)
    tagger.annotate(np.random.default_rng().integers(0, 255, (99, 99, 3), np.uint8))
    return tagger


def annotate(model, folder):
    tagger = warm(model)
    return lambda: tagger.annotate(folder)


def train(model, labels):
    from mklvision import Tagger

    warm(model).expected_quality()
    return lambda: Tagger.train(labels, "fast")


def evaluate(model, labels):
    tagger = warm(model)
    return lambda: tagger.evaluate(labels)


def search(model, folder):
    tagger = warm(model)
    return lambda: tagger.search(folder, tag="dog")


def inspect(labels):
    from mklvision import inspect_data

    return lambda: inspect_data(labels)


def index(model, folder):
    from mklvision import Workspace

    warm(model)
    return lambda: Workspace(folder, "fast").catalogue.wait()


def network(folder):
    """The floor for pictures: decode each at a size that will do, and run the network on it."""
    import numpy as np
    from PIL import Image

    from mklvision import load_config
    from mklvision.views.networks import load_network

    net, paths = load_network(load_config("fast").network), sorted(Path(folder).glob("*.jpg"))

    def run(path):
        image = Image.open(path)
        image.draft("RGB", (450, 340))
        net.run(np.asarray(image.convert("RGB")))

    run(paths[0])
    return lambda: list(ThreadPoolExecutor(len(os.sched_getaffinity(0))).map(run, paths))


def svc(labels):
    """The peer for learning: scikit-learn's SVC on the plain average, one C, five folds and all."""
    import numpy as np
    from sklearn.model_selection import cross_val_predict
    from sklearn.svm import SVC

    from mklvision import load_config, read_dataset
    from mklvision.base.cache import Cache
    from mklvision.base.progress import silent
    from mklvision.learning.preparation import collect, prepare

    def run():
        pictures = collect(read_dataset(labels), cache := Cache(), silent)
        prepared = prepare(pictures, load_config("fast"), cache, silent)
        K = prepared.Ks.mean(axis=0, dtype=np.float64)
        for y in prepared.collection.dataset.labels.T:
            classifier = SVC(kernel="precomputed").fit(K, y)
            cross_val_predict(classifier, K, y, method="decision_function")

    return run


def parse(labels):
    """The floor for labels: the standard parser, a set of tags a picture, and one stat of each."""

    def run():
        with Path(labels).open() as file:
            if labels.endswith(".json"):
                content = json.load(file)
                names = {image["id"]: image["file_name"] for image in content["images"]}
                tags = {name: set() for name in names.values()}
                for each in content["annotations"]:
                    tags[names[each["image_id"]]].add(each["category_id"])
            else:
                header, *rows = csv.reader(file)
                tags = {r[0]: {t for t, x in zip(header, r, strict=True) if x == "1"} for r in rows}
        return [Path(labels).with_name(name).exists() for name in tags]

    return run


def stat(folder):
    return lambda: [entry.stat() for entry in os.scandir(folder)]


def write(folder, count):
    """The floor for sidecars: as many small files, each safely on the disk."""

    def run():
        for i in range(int(count)):
            with Path(folder, f".{i}").open("wb") as file:
                file.write(bytes(1000))
                file.flush()
                os.fsync(file)

    return run


if __name__ == "__main__":
    timed = globals()[sys.argv[1]](*sys.argv[2:])
    start = time.perf_counter()
    timed()
    print(time.perf_counter() - start)

"""Teaching, simulated with VOC's labels: the advice against chance, and the stated precision.

The collection is `train`, and quality is measured on `val`. For the curves each chosen picture gets
all its 20 labels, from two pictures a tag on, for five seeds. For the precision each tag is taught
as in the app: three examples, then batches of 24 for that tag alone.
"""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from common import arguments
from mklkernels.parallel import on_all_cores
from mklvision import Workspace, read_dataset
from mklvision.api import Tagger
from mklvision.learning.active import select_batch
from mklvision.learning.metrics import average_precision
from mklvision.workspace.classifier import TagClassifier
from mklvision.workspace.exports import train_model

SIZES = list(range(60, 401, 20))

given = arguments(__doc__, voc="one year of a VOCdevkit", plot="the picture to write")
train, test = read_dataset(given.voc, "train"), read_dataset(given.voc, "val")
folder = Path(tempfile.mkdtemp())
(folder / "photos").mkdir()
copies = [Path(shutil.copy(picture, folder / "photos")) for picture in train.pictures]
workspace = Workspace(folder / "photos", store=folder / "labels.sqlite")
workspace.catalogue.wait()
space, settings = workspace.catalogue.space, workspace.catalogue.config.training
truth = np.zeros((len(space), 20), np.int8)
truth[[space.rows[workspace.catalogue.copies[path]] for path in copies]] = train.labels
unseen = np.array(list(on_all_cores(lambda path: workspace.features(path, space), test.pictures)))


def fit(free: np.ndarray) -> list[TagClassifier]:
    return list(
        on_all_cores(lambda y: TagClassifier.fit(space, y * ~free, settings, False), truth.T)
    )


def curve(strategy: str, seed: int) -> list[float]:
    rng, maps, free = np.random.default_rng(seed), [], np.ones(len(space), bool)
    free[np.ravel([rng.choice(np.flatnonzero(column > 0), 2, False) for column in truth.T])] = False
    machines = fit(free)
    for size in SIZES:
        count, scores = size - (~free).sum(), np.column_stack([m.scores(space.X) for m in machines])
        if strategy == "random":
            chosen = rng.choice(np.flatnonzero(free), count, False)
        elif strategy == "uncertainty":
            chosen = np.argsort(np.where(free, np.abs(scores).min(axis=1), np.inf))[:count]
        else:
            weights = np.mean([classifier.weights for classifier in machines], axis=0)
            chosen = select_batch(
                partial(space.directions, weights),
                scores,
                (truth[~free] > 0).sum(axis=0),
                free,
                count,
            )
        free[chosen] = False
        machines = fit(free)
        aps = [
            average_precision(classifier.scores(unseen)[y != 0], y[y != 0] > 0, "11-point")
            for classifier, y in zip(machines, test.labels.T, strict=True)
        ]
        maps.append(100 * np.mean(aps))
    return maps


figure, axes = plt.subplots(figsize=(6, 3.4), layout="constrained")
for strategy in ("advice", "uncertainty", "random"):
    maps = np.mean([curve(strategy, seed) for seed in range(5)], axis=0)
    print(
        strategy,
        {size: round(float(maps[SIZES.index(size)]), 2) for size in (120, 200, 280, 400)},
        flush=True,
    )
    axes.plot(SIZES, maps, label=strategy)
axes.axhline(maps[-1], color="grey", linestyle=":", linewidth=1)
axes.set(xlabel="labelled pictures", ylabel="mAP on val")
axes.legend(frameon=False)
figure.savefig(given.plot, dpi=110)

rng, rows = np.random.default_rng(0), []
for t, name in enumerate(train.tags):
    first = rng.choice(np.flatnonzero(truth[:, t] > 0), 3, False)
    workspace.label((name, space.digests[row], 1) for row in first)
    skipped, known = set(), test.labels[:, t] != 0
    for batch in range(1, 9):
        asked = [q.digest for q in workspace.suggestions(name, 24, skipped)]
        workspace.label((name, digest, int(truth[space.rows[digest], t])) for digest in asked)
        skipped.update(asked)  # those with only difficult objects get no label
        tag = workspace.tag(name)
        if tag.estimate and tag.estimate.precision is not None:
            yes = np.array(
                [tag.estimate.judge(s)[1] == 1 for s in tag.classifier.scores(unseen[known])]
            )
            right, e = test.labels[known, t] > 0, tag.estimate
            if yes.any():
                rows.append(
                    (batch, e.precision, right[yes].mean(), e.recall, yes[right].mean(), e.is_good)
                )
rows = np.array(rows)
for title, part in [
    ("all", rows),
    ("good enough", rows[rows[:, 5] > 0]),
    *((f"batch {b}", rows[rows[:, 0] == b]) for b in (1, 2, 4, 8)),
]:
    print(
        f"{title}: {len(part)} estimates; precision stated {part[:, 1].mean():.3f}, true "
        f"{part[:, 2].mean():.3f}, "
        f"off by {np.abs(part[:, 1] - part[:, 2]).mean():.3f}; recall stated "
        f"{part[:, 3].mean():.3f}, true {part[:, 4].mean():.3f}"
    )
e = Tagger(train_model(workspace)).evaluate(test)
print(
    f"the exported model: mAP {100 * e.map:.1f}, precision {e.precision:.3f}, recall {e.recall:.3f}"
)
workspace.close()
shutil.rmtree(folder)

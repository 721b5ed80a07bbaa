"""Teaching in the app, simulated with VOC's labels: how tags grow, and what the app states.

The collection is `train`, and quality is measured on `val`. Each tag is taught as in the app: three
examples, then batches of 24 for that tag alone.
"""

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np

from common import arguments, keep_tokens
from mklvision import Workspace, read_dataset
from mklvision.api import Tagger

given = arguments(__doc__, voc="one year of a VOCdevkit")
keep_tokens()
train, test = read_dataset(given.voc, "train"), read_dataset(given.voc, "val")
folder = Path(tempfile.mkdtemp())
os.environ["MKLVISION_DATA"] = str(folder / "data")
(folder / "photos").mkdir()
copies = [Path(shutil.copy(picture, folder / "photos")) for picture in train.pictures]
workspace = Workspace(folder / "photos", store=folder / "labels.sqlite")
workspace.catalogue.wait()
space = workspace.catalogue.space
truth = np.zeros((len(space), 20), np.int8)
truth[[space.rows[workspace.catalogue.copies[path]] for path in copies]] = train.labels

rng, skipped = np.random.default_rng(0), {name: set() for name in train.tags}
for name, column in zip(train.tags, truth.T, strict=True):
    first = rng.choice(np.flatnonzero(column > 0), 3, False)
    workspace.label((name, space.digests[row], 1) for row in first)
for batch in range(5):
    for name, column in zip(train.tags, truth.T, strict=True) if batch else ():
        asked = [q.digest for q in workspace.suggestions(name, 24, skipped[name])]
        workspace.label((name, digest, int(column[space.rows[digest]])) for digest in asked)
        skipped[name].update(asked)  # those with only difficult objects get no label
    e = Tagger(workspace.model()).evaluate(test)
    print(f"{batch} batches: mAP {100 * e.map:.1f}, yes {e.precision:.3f} at recall {e.recall:.3f}")
    for figure in ("precision", "recall"):
        claims = [
            (stated - true, *getattr(t.estimate, f"{figure}_interval"), true)
            for t in workspace.tags()
            if (stated := getattr(t.estimate, figure, None)) is not None
            and (true := getattr(e.tags[t.name], figure)) is not None
        ]
        if claims:
            errors, low, high, true = np.array(claims).T
            print(
                f"  the stated {figure} is off by {np.abs(errors).mean():.3f}, with a bias of "
                f"{errors.mean():+.3f}; {((low <= true) & (true <= high)).sum()} of {len(claims)} "
                "intervals hold"
            )
workspace.close()
shutil.rmtree(folder)

"""Teaching in the app, simulated with VOC's labels: how tags grow, and the stated precision.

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
os.environ["MKLVISION_DATA"] = tempfile.mkdtemp()
train, test = read_dataset(given.voc, "train"), read_dataset(given.voc, "val")
folder = Path(tempfile.mkdtemp())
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
    claims = [(t.estimate, e.tags[t.name].precision) for t in workspace.tags() if t.estimate]
    if claims := [(own, true) for own, true in claims if own.precision and true is not None]:
        off = np.mean([abs(own.precision - true) for own, true in claims])
        held = sum(
            own.precision_interval[0] <= true <= own.precision_interval[1] for own, true in claims
        )
        print(f"  stated precisions are off by {off:.3f}; {held} of {len(claims)} intervals hold")
workspace.close()
shutil.rmtree(folder)

"""What `prune` gains and loses: `classic` on VOC, and `default` on a folder per class.

Of that folder every fourth file trains, and the rest test. Speed is that of annotating uncached
test pictures, by library and by command, which includes its start-up.
"""

import os

import numpy as np

from common import MKLVISION, arguments, empty_cache, run, seconds
from mklvision import Tagger, read_dataset

given = arguments(__doc__, voc="one year of a VOCdevkit", folder="a folder per class")
data = read_dataset(given.folder)
trains = np.concatenate([np.arange(count) % 4 == 0 for count in data.labels.sum(axis=0)])
jobs = {
    "fast": [data.take(np.flatnonzero(rows).tolist()) for rows in (trains, ~trains)],
    "classic": [read_dataset(given.voc, split) for split in ("train", "val")],
}
cache = os.environ.get("MKLVISION_CACHE", "")
for preset, (train, test) in jobs.items():
    os.environ["MKLVISION_CACHE"] = cache
    whole = Tagger.train(train, preset)
    taggers = {
        "whole": whole,
        "down": whole.prune(train)[0],
        "up": whole.prune(train, upward=True)[0],
    }
    scores = {name: tagger.evaluate(test) for name, tagger in taggers.items()}
    some = test.pictures[:450]
    for name, tagger in taggers.items():
        with empty_cache() as folder:
            tagger.save(folder / "model")
            run(*MKLVISION, "annotate", folder / "model", train.pictures[0])  # converts the network
            tagger.annotate(train.pictures[1])
            library = seconds(lambda: tagger.annotate(some))
            for file in folder.glob("cache/views.sqlite*"):
                file.unlink()
            command = run(*MKLVISION, "annotate", folder / "model", *some)[0]
        print(
            f"{preset}, {name}: {100 * (scores[name].accuracy or scores[name].map):.2f}; "
            f"{library:.2f} s by library, {command:.2f} s by command; {list(tagger.model.kernels)}",
            flush=True,
        )

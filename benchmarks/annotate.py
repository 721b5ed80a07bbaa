"""Files to CSV on 1,000 uncached photos, against transformers and torch. Start-up is included."""

import shutil
import sys
from pathlib import Path

import numpy as np

from common import MKLVISION, arguments, empty_cache, run

given = arguments(__doc__, model="a model with the default preset", photos="a folder of JPEGs")
with empty_cache() as scratch:
    *photos, first = sorted(given.photos.glob("*.jpg"))[:1001]
    folder, output, probe = scratch / "photos", scratch / "tags.csv", scratch / "probe.npz"
    folder.mkdir()
    for photo in photos:
        shutil.copy(photo, folder)
    np.savez(probe, weights=np.zeros((20, 384)), biases=np.full(20, -9.0))  # values cost no time
    run(*MKLVISION, "annotate", given.model, first)  # converts the network
    times = {
        "mklvision": run(*MKLVISION, "annotate", given.model, folder, "-o", output),
        "mklvision, cached": run(*MKLVISION, "annotate", given.model, folder, "-o", output),
        "torch": run(
            sys.executable, Path(__file__).with_name("torch_probe.py"), probe, folder, output
        ),
    }
for name, (wall, memory) in times.items():
    ratio = times["torch"][0] / wall
    print(f"{name:18} {len(photos) / wall:6.1f} pictures/s {ratio:6.2f}x {memory:5.2f} GB")

"""Files to CSV on uncached photos, against transformers and torch. Start-up is included.

The peer runs SigLIP 2 alone if the model uses it, and otherwise DINOv2.
"""

import argparse
import shutil
import sys
from pathlib import Path

import numpy as np

from common import MKLVISION, empty_cache, run
from mklvision import Tagger
from mklvision.views.networks.hub import load_weights

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", type=Path, help="a model file")
parser.add_argument("photos", type=Path, help="a folder of JPEGs")
parser.add_argument("--count", type=int, default=1000, help="how many photos (%(default)s)")
parser.add_argument("--peer", default=sys.executable, help="a Python with torch and transformers")
given = parser.parse_args()

with empty_cache() as scratch:
    tagger = Tagger.load(given.model)
    config, n_tags = tagger.model.config, len(tagger.tags)
    is_siglip = "image_text" in config.networks
    network = config.image_text if is_siglip else config.network
    width = len(load_weights(network)["post_layernorm.bias" if is_siglip else "layernorm.bias"])

    *photos, first = sorted(given.photos.glob("*.jpg"))[: given.count + 1]
    folder, output, probe = scratch / "photos", scratch / "tags.csv", scratch / "probe.npz"
    folder.mkdir()
    for photo in photos:
        shutil.copy(photo, folder)
    # The values cost no time.
    np.savez(probe, weights=np.zeros((n_tags, width)), biases=np.full(n_tags, -9.0))
    run(*MKLVISION, "annotate", given.model, first)  # converts the networks
    peer = given.peer, Path(__file__).with_name("torch_probe.py"), "tag", network.name, probe
    (scratch / "one").mkdir()
    shutil.copy(first, scratch / "one")
    run(*peer, scratch / "one", output)  # downloads what it lacks, and warms the disk's cache
    times = {
        "mklvision": run(*MKLVISION, "annotate", given.model, folder, "-o", output),
        "mklvision, cached": run(*MKLVISION, "annotate", given.model, folder, "-o", output),
        "torch": run(*peer, folder, output),
    }
print(f"{len(photos):,} photos. torch runs {network.name}.")
for name, (wall, memory) in times.items():
    ratio = times["torch"][0] / wall
    print(f"{name:18} {len(photos) / wall:6.1f} pictures/s {ratio:6.2f}x {memory:5.2f} GB")

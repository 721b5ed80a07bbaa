"""Cosines between our networks' outputs and transformers', on photos at 224 × 224."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from common import run
from mklkernels.arrays import unit_rows
from mklvision import load_config
from mklvision.views.networks import load_network

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photos", type=Path, help="a folder of JPEGs")
parser.add_argument("--count", type=int, default=20, help="how many photos (%(default)s)")
parser.add_argument("--peer", default=sys.executable, help="a Python with torch and transformers")
given = parser.parse_args()

paths = sorted(given.photos.glob("*.jpg"))[: given.count]
photos = np.array([Image.open(path).convert("RGB").resize((224, 224)) for path in paths])
config, peer = load_config(), Path(__file__).with_name("torch_probe.py")

for network in config.networks.values():
    with tempfile.TemporaryDirectory() as folder:
        pixels, output = Path(folder, "pixels.npy"), Path(folder, "output.npy")
        np.save(pixels, photos)
        run(given.peer, peer, "embed", network.name, pixels, output)
        expected = np.load(output)
    print(network.name)
    for precision, merge in (("float32", False), ("int8", False), ("int8", True)):
        settings, cosines = network.model_copy(update={"precision": precision, "merge": merge}), []
        rows = 1 if merge else expected.shape[1]  # merged tokens have no counterpart
        for photo, theirs in zip(photos, expected, strict=True):
            features = load_network(settings).describe(photo)
            ours = np.vstack([features.summary, features.descriptors])
            cosines += np.vecdot(unit_rows(ours[:rows]), unit_rows(theirs[:rows])).tolist()
        how = precision + ", merged" * merge + " (default)" * (settings == network)
        which = "whole picture" if rows == 1 else "all tokens"
        print(f"  {how}, {which}: mean {np.mean(cosines):.5f}, least {min(cosines):.5f}")

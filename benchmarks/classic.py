"""The classical views against OpenCV's SIFT, and the χ² kernel against scikit-learn's. One core."""

import os

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

import cv2
import numpy as np
from sklearn.metrics import pairwise

from common import arguments, empty_cache, seconds
from mklkernels import chi2_kernel
from mklvision import load_config
from mklvision.base.cache import Cache
from mklvision.base.progress import silent
from mklvision.base.settings import DenseSettings
from mklvision.pictures.decoding import read_pixels
from mklvision.views.extraction import Extractor
from mklvision.views.features import grey
from mklvision.views.sampling import find_vocabularies
from mklvision.views.sift import gradient_patches
from mklvision.views.sources import Sources

photos = sorted(arguments(__doc__, photos="a folder of JPEGs").photos.glob("*.jpg"))
timed, config = photos[:40], load_config("classic")

theirs = n_points = 0
for photo in timed:
    pixels, points = read_pixels(photo, config.pixels), []
    for width in config.dense.bin_widths:
        places = gradient_patches(pixels, (width,)).positions * pixels.shape[:2]
        points += [cv2.KeyPoint(x, y, width / 1.5, 0) for y, x in places.tolist()]
    image, sift = grey(pixels), cv2.SIFT_create()
    theirs += seconds(lambda: sift.compute(image, points))
    n_points += len(points)

with empty_cache():
    sources = Sources(config, Cache())
    sample = {p.name: p for p in photos[-100:]}
    vocabularies = find_vocabularies(sources, sample, silent)
    extractor = Extractor(sources, vocabularies, config.views)
    extractor.describe(photos[-1])
    ours = seconds(lambda: [extractor.describe(photo) for photo in timed])
    # The preset's histograms are nearly full. Larger vocabularies on fewer points are as common.
    large = config.vocabularies["sift-words"].model_copy(update={"words": 3000})
    view = config.views["words"].model_copy(update={"vocabulary": "large"})
    changes = {"vocabularies": {"large": large}, "views": {"large": view}, "dense": DenseSettings()}
    other = Sources(config.model_copy(update=changes), sources.cache)
    sparse = Extractor(other, find_vocabularies(other, sample, silent), ["large"])
    words = Extractor(sources, vocabularies, ["words", "words-3x1"])
    described = [words.describe(p).views | sparse.describe(p).views for p in photos[:700]]
print(
    f"{n_points // len(timed)} points a picture. All views, file to cache: "
    f"{1e3 * ours / len(timed):.0f} ms; SIFT.compute: {1e3 * theirs / len(timed):.0f} ms; "
    f"ratio {ours / theirs:.2f}"
)

for view in described[0]:
    for dtype in (np.float32, np.float64):
        X = np.array([views[view] for views in described], dtype)
        X /= X.sum(axis=1, keepdims=True)
        for name, Y in (("X, X", X), ("X, Y", X.copy())):
            fast = seconds(lambda: chi2_kernel(X, Y), 5)
            slow = seconds(lambda: pairwise.chi2_kernel(X, Y))
            shape = f"{X.shape}, {(X > 0).mean():.0%} full, {dtype.__name__}"
            print(f"chi2_kernel({name}) on {shape}: {slow / fast:.0f}x")

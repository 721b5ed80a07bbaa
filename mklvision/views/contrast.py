"""Local contrast at four scales: how far a pixel stands from its surroundings, up or down.

Binary patterns keep only the sign of that. Its size tells a pit or a scratch from plain grain.
"""

import cv2
import numpy as np

from mklkernels.arrays import Floats, Ints
from mklkernels.compiled import compiled, compiled_sums
from mklvision.pictures.decoding import Pixels
from mklvision.views.features import (
    LocalFeatures,
    count_codes,
    on_grid,
    small_grey,
)

_SCALES, _STEPS, _STEPS_PER_OCTAVE = 4, 10, 1.5
_EDGES = tuple(np.float32(2 ** (k / _STEPS_PER_OCTAVE) - 1) for k in range(1, _STEPS + 1))


def contrast_histograms(pixels: Pixels) -> LocalFeatures:
    """Return, for each scale, histograms of the contrast as it is and as a share of its mean."""
    image = small_grey(pixels).astype(np.float32)
    histograms = []
    for _ in range(_SCALES):
        contrast = np.asarray(cv2.GaussianBlur(image, (13, 13), 2), np.float32)
        mean = _to_contrast(image.ravel(), contrast.ravel())
        for factor in (1, 4 / (mean + 0.2)):
            codes = _bins(contrast.ravel(), np.float32(factor)).reshape(image.shape)
            histograms.append(count_codes(codes, 2 * _STEPS + 1))
        image = np.asarray(cv2.pyrDown(image), np.float32)
    return on_grid(np.concatenate(histograms, axis=2))


@compiled_sums
def _to_contrast(image: Floats, around: Floats) -> float:
    """Turn the surroundings into the contrast, and return its mean size."""
    total = np.float32(0)
    for i in range(len(image)):
        # A share of the brightness, so that lighting matters little.
        around[i] = (image[i] - around[i]) * (np.float32(128) / (around[i] + np.float32(16)))
        total += abs(around[i])
    return float(total) / len(image)


@compiled
def _bins(values: Floats, factor: np.float32) -> Ints:
    """The steps grow by a constant ratio, up and down from the middle bin."""
    codes = np.empty(len(values), np.uint8)
    for i in range(len(values)):
        size, steps = abs(values[i] * factor), 0
        for edge in _EDGES:
            steps += 1 if size >= edge else 0
        codes[i] = _STEPS + steps if values[i] > 0 else _STEPS - steps
    return codes

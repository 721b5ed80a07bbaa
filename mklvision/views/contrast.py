"""Local contrast at four scales: how far a pixel stands from its surroundings, up or down.

Binary patterns keep only the sign of that. Its size tells a pit or a scratch from plain grain.
"""

import cv2
import numpy as np

from mklkernels.arrays import Floats, Ints
from mklvision.pictures.decoding import Pixels, shrink
from mklvision.views.features import HISTOGRAM_PIXELS, LocalFeatures, count_codes, grey, on_grid

_SCALES, _STEPS, _STEPS_PER_OCTAVE = 4, 10, 1.5


def contrast_histograms(pixels: Pixels) -> LocalFeatures:
    """Return, for each scale, histograms of the contrast as it is and as a share of its mean."""
    image = shrink(grey(pixels), HISTOGRAM_PIXELS).astype(np.float32)
    histograms = []
    for _ in range(_SCALES):
        around = cv2.GaussianBlur(image, (13, 13), 2)
        contrast = (image - around) * (128 / (around + 16))  # so that lighting matters little
        for values in (contrast, contrast * (4 / (np.abs(contrast).mean() + 0.2))):
            histograms.append(count_codes(_bins(values), 2 * _STEPS + 1))
        image = np.asarray(cv2.pyrDown(image), np.float32)
    return on_grid(np.concatenate(histograms, axis=2))


def _bins(values: Floats) -> Ints:
    steps = np.minimum(np.log2(1 + np.abs(values)) * _STEPS_PER_OCTAVE, _STEPS)
    return np.asarray(np.copysign(steps, values).astype(np.int32) + _STEPS)

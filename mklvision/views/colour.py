"""Colour: histograms in HSV, and dense patches of local colour statistics."""

import math

import cv2
import numpy as np

from mklkernels.arrays import Floats, Ints
from mklkernels.compiled import compiled
from mklvision.base.settings import DenseSettings
from mklvision.pictures.decoding import Pixels
from mklvision.views.features import (
    HISTOGRAM_PIXELS,
    LocalFeatures,
    count_codes,
    dense_patches,
    on_grid,
)

HUES, SATURATIONS, VALUES = 12, 4, 8


def colour_histograms(pixels: Pixels) -> LocalFeatures:
    """Return a joint histogram of hue, saturation and value for each cell."""
    step = max(1, math.isqrt(4 * pixels.shape[0] * pixels.shape[1] // HISTOGRAM_PIXELS))
    codes = _colour_codes(np.asarray(cv2.cvtColor(_sample(pixels, step), cv2.COLOR_RGB2HSV_FULL)))
    return on_grid(count_codes(codes, HUES * SATURATIONS * VALUES))


@compiled
def _sample(pixels: Pixels, step: int) -> Pixels:
    """Return `pixels[::step, ::step]`, which NumPy copies slowly."""
    sample = np.empty((-(-pixels.shape[0] // step), -(-pixels.shape[1] // step), 3), np.uint8)
    for y in range(sample.shape[0]):
        for x in range(sample.shape[1]):
            for channel in range(3):
                sample[y, x, channel] = pixels[y * step, x * step, channel]
    return sample


@compiled
def _colour_codes(hsv: Pixels) -> Ints:
    codes = np.empty(hsv.shape[:2], np.uint16)
    for y in range(hsv.shape[0]):
        for x in range(hsv.shape[1]):
            hue = ((hsv[y, x, 0] * HUES + 128) >> 8) % HUES  # centred on red, yellow and so on
            saturation, value = hsv[y, x, 1] * SATURATIONS >> 8, hsv[y, x, 2] * VALUES >> 8
            codes[y, x] = (hue * SATURATIONS + saturation) * VALUES + value
    return codes


def colour_patches(pixels: Pixels, settings: DenseSettings) -> LocalFeatures:
    """Return the mean and spread of red, green and blue in each of a patch's 16 bins."""
    return dense_patches(
        pixels.astype(np.float32) / 255, settings.bin_widths[::2], _statistics, settings.every
    )


def _statistics(image: Floats) -> Floats:
    size = (image.shape[1] // 4, image.shape[0] // 4)
    mean, square = (cv2.resize(x, size, interpolation=cv2.INTER_AREA) for x in (image, image**2))
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    return np.asarray(np.sqrt(np.concatenate([mean, spread], axis=2)), np.float32)

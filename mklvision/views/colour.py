"""Colour: histograms in HSV, and dense patches of local colour statistics."""

import math

import cv2
import numpy as np

from mklkernels.arrays import Floats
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
    hsv = cv2.cvtColor(pixels[::step, ::step], cv2.COLOR_RGB2HSV_FULL)  # a sample will do
    hue, saturation, value = hsv.astype(np.int32).transpose(2, 0, 1)
    hue = ((hue * HUES + 128) >> 8) % HUES  # bins are centred on red, yellow, green and so on
    codes = (hue * SATURATIONS + (saturation * SATURATIONS >> 8)) * VALUES + (value * VALUES >> 8)
    return on_grid(count_codes(codes, HUES * SATURATIONS * VALUES))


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

"""Local binary patterns (Ojala, Pietikäinen, Mäenpää, PAMI 24, 2002), at three scales.

A pixel's pattern says which of its eight neighbours are at least as bright. The 58 patterns with at
most two changes around the ring get a bin each, and all others share the last.
"""

import cv2
import numpy as np

from mklkernels.compiled import compiled
from mklvision.pictures.decoding import Pixels
from mklvision.views.features import (
    LocalFeatures,
    count_codes,
    on_grid,
    small_grey,
)

_UNIFORM = np.array(
    [(code ^ (code >> 1 | code << 7 & 255)).bit_count() <= 2 for code in range(256)]
)
BIN_OF_PATTERN = np.where(_UNIFORM, np.cumsum(_UNIFORM) - 1, 58).astype(np.uint8)


def binary_patterns(pixels: Pixels) -> LocalFeatures:
    image = small_grey(pixels)
    scales = []
    for _ in range(3):
        padded = np.asarray(cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_REPLICATE), np.uint8)
        scales.append(count_codes(np.asarray(cv2.LUT(patterns(padded), BIN_OF_PATTERN)), 59))
        image = np.asarray(cv2.pyrDown(image), np.uint8)
    return on_grid(np.concatenate(scales, axis=2))


@compiled
def patterns(image: Pixels) -> Pixels:
    """Return the pattern of every inner pixel; bit 0 is the right neighbour, then anticlockwise."""
    codes = np.empty((image.shape[0] - 2, image.shape[1] - 2), np.uint8)
    for y in range(len(codes)):
        above, level, below = image[y], image[y + 1], image[y + 2]
        for x in range(codes.shape[1]):
            centre = level[x + 1]
            codes[y, x] = (
                (level[x + 2] >= centre)
                + 2 * (above[x + 2] >= centre)
                + 4 * (above[x + 1] >= centre)
                + 8 * (above[x] >= centre)
                + 16 * (level[x] >= centre)
                + 32 * (below[x] >= centre)
                + 64 * (below[x + 1] >= centre)
                + 128 * (below[x + 2] >= centre)
            )
    return codes

"""Histograms of oriented gradients (Dalal and Triggs, CVPR 2005), on a grid fit to the picture."""

import cv2
import numpy as np

from mklkernels.arrays import Floats
from mklkernels.compiled import compiled
from mklvision.pictures.decoding import Pixels
from mklvision.views.features import (
    GRID,
    LocalFeatures,
    on_grid,
    small_grey,
)

ORIENTATIONS = 9


def gradient_histograms(pixels: Pixels) -> LocalFeatures:
    """Return unsigned orientations per cell, normalised by the contrast of the cells around it."""
    image = small_grey(pixels).astype(np.float32) / 255
    signed = orientation_bins(image, GRID, GRID, 2 * ORIENTATIONS)
    cells = signed[..., :ORIENTATIONS] + signed[..., ORIENTATIONS:]
    energy = cv2.blur((cells**2).sum(axis=2), (3, 3))
    return on_grid(cells / np.sqrt(energy + 1e-5)[..., None])


def orientation_bins(image: Floats, rows: int, columns: int, n_orientations: int) -> Floats:
    """Return the mean gradient magnitude per bin and direction, as (rows, columns, n_orientations).

    Each pixel is shared linearly between the nearest two directions and the nearest four bins.
    Direction 0 points to the right, and the next ones turn downward.
    """
    across = cv2.Sobel(image, cv2.CV_32F, 1, 0, ksize=1)
    down = cv2.Sobel(image, cv2.CV_32F, 0, 1, ksize=1)
    magnitude, angle = (np.asarray(x, np.float32) for x in cv2.cartToPolar(across, down))
    padded = np.zeros((rows + 2, columns + 2, n_orientations), np.float32)
    places = (np.arange(image.shape[1]) + 0.5) * (columns / image.shape[1]) + 0.5
    line = np.empty((columns + 2, n_orientations + 2), np.float32)
    _share_out(magnitude, angle, places, line, padded)
    return padded[1:-1, 1:-1] * np.float32(rows * columns / image.size)


@compiled
def _share_out(
    magnitude: Floats, angle: Floats, places: Floats, line: Floats, padded: Floats
) -> None:
    height, width = magnitude.shape
    rows, columns, n = padded.shape[0] - 2, padded.shape[1] - 2, padded.shape[2]
    for y in range(height):
        for column in range(columns + 2):
            for k in range(n + 2):
                line[column, k] = 0
        for x in range(width):
            left, turn = np.uint32(places[x]), angle[y, x] * (n / (2 * np.pi))
            way = np.uint32(turn)
            right, after = places[x] - left, (turn - way) * magnitude[y, x]
            before = magnitude[y, x] - after
            line[left, way] += before * (1 - right)
            line[left, way + 1] += after * (1 - right)
            line[left + 1, way] += before * right
            line[left + 1, way + 1] += after * right
        place = (y + 0.5) * (rows / height) + 0.5
        row = int(place)
        below = np.float32(place - row)
        for column in range(columns + 2):
            line[column, 0] += line[column, n]
            line[column, 1] += line[column, n + 1]
            for k in range(n):
                padded[row, column, k] += line[column, k] * (np.float32(1) - below)
                padded[row + 1, column, k] += line[column, k] * below

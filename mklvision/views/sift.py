"""Dense SIFT (Lowe, IJCV 60, 2004): upright descriptors of 4 × 4 bins and 8 directions.

It departs from the paper in three ways. The window is flat, not Gaussian, so that patches can share
bins. Descriptors are square roots of L1-normalised histograms (RootSIFT). And each is mirrored, if
need be, to face right, so that a thing and its mirror image get the same words.
"""

import cv2
import numpy as np

from mklkernels.arrays import Floats, Ints
from mklkernels.compiled import compiled_sums
from mklvision.base.settings import DenseSettings
from mklvision.pictures.decoding import Pixels
from mklvision.views.features import LocalFeatures, dense_patches, grey
from mklvision.views.gradients import orientation_bins

_MIRRORED = (
    np.arange(128, dtype=np.uint32).reshape(4, 4, 8)[:, ::-1, (4 - np.arange(8)) % 8].ravel()
)
_RIGHTWARD = np.tile(np.cos(np.arange(8) * np.pi / 4), 16).astype(np.float32)
_NOISE = 0.02  # added to each descriptor's sum, so that noise on a flat patch stays small


def dense_sift(pixels: Pixels, settings: DenseSettings) -> LocalFeatures:
    features = gradient_patches(pixels, settings.bin_widths, settings.every)
    _normalise(features.descriptors, _MIRRORED, _RIGHTWARD)
    return features


def gradient_patches(pixels: Pixels, bin_widths: tuple[int, ...], every: int = 1) -> LocalFeatures:
    """Return descriptors before mirroring and normalisation."""
    return dense_patches(grey(pixels).astype(np.float32) / 255, bin_widths, _describe_bins, every)


def _describe_bins(image: Floats) -> Floats:
    smooth = np.asarray(cv2.GaussianBlur(image, (3, 3), 0.5), np.float32)
    return orientation_bins(smooth, image.shape[0] // 4, image.shape[1] // 4, 8)


@compiled_sums
def _normalise(descriptors: Floats, mirrored: Ints, rightward: Floats) -> None:
    roots = np.empty(128, np.float32)
    for i in range(len(descriptors)):
        descriptor = descriptors[i]
        total, facing = np.float32(_NOISE), np.float32(0)
        for k in range(128):
            total += descriptor[k]
            facing += descriptor[k] * rightward[k]
        share = np.float32(1) / total
        for k in range(128):
            roots[k] = np.sqrt(descriptor[k] * share)
        if facing < 0:
            for k in range(128):
                descriptor[k] = roots[mirrored[k]]
        else:
            for k in range(128):
                descriptor[k] = roots[k]

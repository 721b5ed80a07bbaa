"""Telling a defect's fine cells from those just beside it, which the tokens are too coarse for."""

from collections.abc import Sequence

import cv2
import numpy as np

from mklkernels.arrays import Floats
from mklvision.learning.normal.combining import Example
from mklvision.model.calibration import fit_logistic

_INSIDE, _BESIDE = 0.7, 0.3  # of a mask's peak
_REACH = np.ones((7, 7), np.uint8)
_CELLS = 8, 24  # of each defect, inside and beside
_PRIOR = 0.3  # the factors' standard deviation


def fit_sharpening(examples: Sequence[Example], seed: int) -> Floats:
    """Return the logistic factors of the fine view's axes, and last an offset."""
    rng, width = np.random.default_rng(seed), examples[0].features[-1].shape[2]
    rows, labels = [np.zeros((0, width), np.float32)], list[bool]()
    for example in examples:
        for cover in example.defects:
            inside = cover >= _INSIDE * cover.max()
            near = cv2.dilate(inside.astype(np.uint8), _REACH) > 0
            if (beside := near & (cover < _BESIDE * cover.max())).any():
                for cells, count in zip((inside, beside), _CELLS, strict=True):
                    rows.append(rng.choice(example.features[-1][cells], count))
                    labels += [cells is inside] * count
    X, spread = np.vstack(rows), np.append(np.full(width - 1, _PRIOR), 10)
    X[:, -1] = 1
    return fit_logistic(X, np.array(labels, bool), np.zeros(width), spread).astype(np.float32)

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, precision_recall_curve

from mklvision.learning.metrics import average_precision, tag_quality
from mklvision.model.calibration import calibrate


@pytest.mark.parametrize("seed", range(10))
def test_average_precisions(seed):
    rng = np.random.default_rng(seed)
    positive = rng.permutation(50) < 2 + 2 * seed
    scores = np.round(rng.normal(size=50) + positive, 1)  # with ties
    precision, recall = (a[:-1] for a in precision_recall_curve(positive, scores)[:2])

    def best_from(levels):
        return np.mean([precision[recall >= level - 1e-9].max() for level in levels])

    each_positive = np.arange(1, positive.sum() + 1) / positive.sum()
    assert average_precision(scores, positive) == pytest.approx(
        average_precision_score(positive, scores)
    )
    assert average_precision(scores, positive, "11-point") == pytest.approx(
        best_from(np.arange(11) / 10)
    )
    assert average_precision(scores, positive, "envelope") == pytest.approx(
        best_from(each_positive)
    )


def test_unknown_labels_are_not_scored():
    scores = np.array([9.0, 3, 2, 1])
    labels, decisions = np.array([0, 1, -1, 1]), np.array([1, 1, 1, 0])
    quality = tag_quality(scores, decisions, labels, 1.0 * (labels > 0), np.arange(4), "steps")
    assert quality.recall_with_review == 1
    assert (quality.examples, quality.precision, quality.recall) == (2, 0.5, 0.5)
    assert quality.ap == pytest.approx((1 + 2 / 3) / 2)


def test_a_sigmoid_never_reverses_the_order():
    scores, labels = np.array([[-1.0, -2, 1, 2]]).T, np.array([[1, 1, -1, -1]]).T
    assert calibrate(scores, labels).sigmoids[0, 0] > 0

import numpy as np
import pytest
from sklearn.calibration import _sigmoid_calibration
from sklearn.metrics import average_precision_score, precision_recall_curve

from mklvision.evaluation.metrics import average_precision, tag_quality
from mklvision.tagger.calibration import fit_sigmoid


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
    quality = tag_quality(scores, scores > 1.5, np.array([0, 1, -1, 1]), "steps")
    assert (quality.examples, quality.precision, quality.recall) == (2, 0.5, 0.5)
    assert quality.ap == pytest.approx((1 + 2 / 3) / 2)


@pytest.mark.parametrize("distance", [1, 3, 30])
def test_sigmoid_agrees_with_scikit_learn(distance):
    positive = np.arange(200) < 20
    scores = np.random.default_rng(0).normal(size=200) + distance * positive
    expected = -np.array(_sigmoid_calibration(scores, positive))
    assert fit_sigmoid(scores, positive) == pytest.approx(expected, rel=1e-3)


def test_a_sigmoid_never_reverses_the_order():
    assert fit_sigmoid(np.array([-1.0, -2, 1, 2]), np.array([True, True, False, False]))[0] > 0

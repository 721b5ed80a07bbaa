import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from mklkernels import solve
from samples import hinge_gap, kernel_problem

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

POWERS = [1, 1.06, 4 / 3, 2, 4, np.inf]


@pytest.mark.parametrize("p", POWERS)
@pytest.mark.parametrize("C", [0.01, 1, 30, 1000])
def test_objective_matches_cvxpy(p, C):
    Ks, y = kernel_problem()
    fast = solve(Ks.astype(np.float32), y, p, C, tol=5e-5)
    assert fast.objective == pytest.approx(solve(Ks, y, p, C, solver="cvxpy").objective, rel=1e-4)


@pytest.mark.parametrize(
    "kind", ["separable", "one positive", "opposite duplicates", "uncentred low rank", "scales"]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("C", [0.01, 1, 1000])
def test_hard_problems_end_with_a_true_certificate(kind, dtype, C):
    for seed, p in enumerate(POWERS):
        Ks, y = kernel_problem(kind, seed)
        solution = solve(Ks.astype(dtype), y, p, C)
        assert solution.gap <= 1e-3
        assert hinge_gap(Ks.astype(dtype), y, solution, p, C) == pytest.approx(
            solution.gap, abs=1e-6
        )


def test_the_plain_sum_is_an_svm():
    Ks, y = kernel_problem(n=150)
    solution = solve(Ks, y, np.inf, 0.5, tol=1e-7)
    svm = SVC(kernel="precomputed", C=0.5, tol=1e-8).fit(Ks.sum(axis=0), y)
    assert_allclose(solution.weights, 1)
    assert_allclose(solution.scores, svm.decision_function(Ks.sum(axis=0)), atol=1e-4)


def test_unknown_labels_are_held_out():
    Ks, y = kernel_problem(n=60)
    Y = np.column_stack([y, -y * (np.arange(60) < 45)])
    both = solve(Ks, Y, tol=1e-7)
    alone = solve(Ks[:, :45, :45], -y[:45], tol=1e-7)
    assert both.weights.shape == (2, 4) and both.gap.shape == (2,)
    assert not both.coef[1, 45:].any()
    assert_allclose(both.weights[1], alone.weights, atol=2e-3)
    expected = np.tensordot(alone.weights, Ks[:, 45:, :45], 1) @ alone.coef + alone.bias
    assert_allclose(both.scores[1, 45:], expected, atol=2e-3)


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning, match="short of tol"):
        assert solve(*kernel_problem(), p=1, tol=1e-9, max_iter=2).gap > 1e-9


def test_rounding_asymmetry_is_mended_in_a_copy():
    Ks, y = kernel_problem()
    rough = Ks + np.random.default_rng(0).normal(0, 1e-7, Ks.shape)
    before = rough.copy()
    assert solve(rough, y).objective == pytest.approx(solve(Ks, y).objective, rel=1e-3)
    assert_array_equal(rough, before)


def changed(Ks, index, value):
    Ks = Ks.copy()
    Ks[index] = value
    return Ks


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda Ks, y: (changed(Ks, (2, 3, 3), np.nan), y), "Kernel 2 holds NaN"),
        (lambda Ks, y: (changed(Ks, (1, 0, 35), 9), y), r"Kernel 1 is not symmetric: K\[0, 35\]"),
        (lambda Ks, y: (changed(Ks, 3, 1 - Ks[3]), y), "Kernel 3 is indefinite"),
        (lambda Ks, y: (Ks[:, :, :9], y), "not square"),
        (lambda Ks, y: ([Ks[0], Ks[1, :5, :5]], y), "Kernel 1 has shape"),
        (lambda Ks, y: (Ks[0], y), r"as \[K\]"),
        (lambda Ks, y: (Ks, y[:7]), "y has shape"),
        (lambda Ks, y: (Ks, y.clip(0)), "one class"),
        (lambda Ks, y: (Ks, y + 3), "only [+]1, -1 and 0"),
        (lambda Ks, y: (Ks, y, 0.5), "at least 1"),
        (lambda Ks, y: (Ks, y, 2, 0), "C is 0"),
        (lambda Ks, y: (Ks, y, 2, 1, 1e-3, "fast"), "no solver 'fast'"),
    ],
)
def test_bad_input_is_named(spoil, message):
    with pytest.raises(ValueError, match=message):
        solve(*spoil(*kernel_problem()))

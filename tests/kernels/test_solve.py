import os
import signal
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from mklkernels import ElasticNet, Features, Grouped, KernelRows, rbf_kernel, solve, solve_path
from mklkernels.losses import LOSSES, REGRESSION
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


NORMS = [1, 4 / 3, 4, ElasticNet(0.7), Grouped("aabb"), Grouped("abba", outer=2, inner=1)]


def stored(Ks, storage):
    if storage == "rows":  # room for about half of them
        single = Ks.astype(np.float32)
        return KernelRows(lambda rows: single[:, rows], single.diagonal(0, 1, 2), memory=2.2e-5)
    if storage == "features":
        values, vectors = np.linalg.eigh(Ks)
        return Features.of(list(vectors[:, :, -8:] * np.sqrt(values[:, None, -8:])))
    return Ks


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("storage", ["matrices", "rows", "features"])
@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_and_norm_matches_cvxpy(loss, storage):
    if (loss, storage) == ("one_class", "features"):
        with pytest.raises(ValueError, match="cannot learn one class"):
            solve(stored(kernel_problem()[0], storage), None, loss=loss)
        return
    for seed, norm in enumerate(NORMS):
        rng = np.random.default_rng([seed, len(loss), len(storage)])
        Ks, y = kernel_problem(seed=seed)
        y = y + rng.normal(size=40) if loss in REGRESSION else y
        weights = rng.uniform(0.5, 2, 40) * (np.arange(40) != 7)
        problem = (stored(Ks, storage), y, norm, 10 ** rng.uniform(-1.5, 1.5))
        options = {"loss": loss, "sample_weight": weights, "nu": 0.3, "epsilon": 0.3}
        fast = solve(*problem, tol=5e-5, solver="alternating", **options)
        reference = solve(*problem, solver="cvxpy", **options)
        assert fast.objective == pytest.approx(reference.objective, rel=1e-4)
        assert_allclose(fast.scores, reference.scores, atol=0.1 * np.ptp(reference.scores) + 1e-3)


@pytest.mark.parametrize("solver", ["newton", "level"])
@pytest.mark.parametrize("p", POWERS)
def test_newton_and_level_match_cvxpy(solver, p):
    for seed, C in enumerate([0.03, 1, 100]):
        Ks, y = kernel_problem(seed=seed)
        solution = solve(Ks, y, p, C, tol=1e-4, solver=solver)
        assert hinge_gap(Ks, y, solution, p, C) <= 1e-4
        assert solution.objective == pytest.approx(
            solve(Ks, y, p, C, solver="cvxpy").objective, rel=2e-4
        )


def test_newton_and_level_refuse_other_problems():
    with pytest.raises(ValueError, match="only the hinge loss"):
        solve(*kernel_problem(), solver="level", loss="logistic")
    with pytest.raises(ValueError, match="only the hinge loss"):
        solve(*kernel_problem(), ElasticNet(), solver="newton")


@pytest.mark.parametrize("solver", ["alternating", "newton", "level"])
@pytest.mark.parametrize("p", [1, 2, 50])
def test_constant_kernels_get_no_weight(solver, p):
    Ks, y = kernel_problem()
    Ks[0], Ks[3] = 0, 7.3
    solution = solve(Ks, y, p, solver=solver)
    assert solution.weights[[0, 3]].tolist() == [0, 0]
    assert solution.objective == pytest.approx(solve(Ks[1:3], y, p).objective, rel=2e-3)


def test_with_only_constant_kernels_the_bias_decides():
    solution = solve(np.ones((2, 9, 9)), [1] * 3 + [-1] * 6)
    assert not solution.weights.any() and solution.bias == -1


@pytest.mark.parametrize("kind", ["plain", "separable", "opposite duplicates"])
@pytest.mark.parametrize("p", [1, 4 / 3, np.inf])
def test_a_huge_c(kind, p):
    Ks, y = kernel_problem(kind)
    assert hinge_gap(Ks, y, solve(Ks, y, p, 1e9), p, 1e9) <= 1e-3


def test_a_path_finds_what_cold_starts_do_in_fewer_rounds():
    Ks, y = kernel_problem(n=200)
    settings = [(p, C) for p in (2, 1.5, 1.3) for C in (1, 1.2)]
    warm, cold = solve_path(Ks, y, settings, 1e-4), [solve(Ks, y, *s, 1e-4) for s in settings]
    assert_allclose([s.objective for s in warm], [s.objective for s in cold], rtol=2e-4)
    assert sum(s.n_iter for s in warm) < sum(s.n_iter for s in cold)


def test_rows_on_demand_keep_to_their_memory():
    X = np.random.default_rng(0).normal(size=(3000, 2)).astype(np.float32)
    y = np.sign(X[:, 0] * X[:, 1])

    def rows(some):
        return np.array([rbf_kernel(X[some], X, gamma) for gamma in (0.3, 3)])

    solve(KernelRows(rows, np.ones((2, 3000)), 0.01), y, tol=0.5)  # loads the compiled code
    tracemalloc.start()
    solution = solve(KernelRows(rows, np.ones((2, 3000)), 0.01), y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.011e9
    assert hinge_gap(rows(np.arange(3000)), y, solution, 4 / 3, 1) < 1.01e-3


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("tags", [1, 4])
def test_ctrl_c_ends_an_endless_solve(tags):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3, 2500, 3)), rng.choice([-1, 1], (2500, tags))
    Ks = (X @ X.transpose(0, 2, 1)).astype(np.float32)
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        solve(Ks, y.squeeze(), 1, 1e6, tol=1e-15, check_input=False)

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import pairwise

from mklkernels import (
    KERNELS,
    chi2_kernel,
    hellinger_kernel,
    intersection_kernel,
    linear_kernel,
    rbf_kernel,
)

ORACLES = {
    chi2_kernel: pairwise.chi2_kernel,
    intersection_kernel: lambda X, Y: np.minimum(X[:, None], Y).sum(axis=2),
    hellinger_kernel: lambda X, Y: np.sqrt(X[:, None] * Y).sum(axis=2),
    rbf_kernel: lambda X, Y: pairwise.rbf_kernel(X, Y, gamma=1.0),
    linear_kernel: pairwise.linear_kernel,
}


def histograms(n, bins, seed, full=0.4):
    rng = np.random.default_rng(seed)
    X = rng.exponential(size=(n, bins)) * (rng.random((n, bins)) < full)
    X[0] = 0
    return X / np.maximum(X.sum(axis=1, keepdims=True), 1e-9)


@pytest.mark.parametrize("kernel", ORACLES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize(
    ("n", "m", "bins"), [(1, 1, 1), (3, 140, 7), (300, 130, 50), (20, 33, 501)]
)
def test_kernels_match_their_definitions(kernel, dtype, tolerance, n, m, bins):
    X, Y = histograms(n, bins, 0).astype(dtype), histograms(m, bins, 1).astype(dtype)
    for K, expected in ((kernel(X, Y), ORACLES[kernel](X, Y)), (kernel(X), ORACLES[kernel](X, X))):
        assert K.dtype == dtype
        assert_allclose(K, expected, atol=tolerance)
    assert_array_equal(kernel(X), kernel(X).T)


@pytest.mark.parametrize("scale", [1e-20, 1e-3, 1e4, 1e20])
def test_chi2_holds_at_any_scale(scale):
    X = histograms(40, 30, 0)
    K = chi2_kernel((X * scale).astype(np.float32), gamma=1 / scale)
    assert_allclose(K, pairwise.chi2_kernel(X), atol=1e-5)


def test_chi2_takes_lists_of_counts():
    assert_allclose(chi2_kernel([[2, 0]], [[0, 1], [2, 0]], gamma=0.5), [[np.exp(-1.5), 1]])


@pytest.mark.parametrize(
    ("X", "Y", "message"),
    [
        ([[1, -2]], None, "negative value -2"),
        ([[1, 2]], [[np.nan, 1]], "Y holds NaN"),
        ([[1, 2]], [[1]], "2 columns but Y has 1"),
        ([1, 2], None, "one row per sample"),
    ],
)
def test_bad_rows_are_named(X, Y, message):
    with pytest.raises(ValueError, match=message):
        chi2_kernel(X, Y)


@pytest.mark.parametrize("name", KERNELS)
def test_normalised_kernels_have_unit_variance_in_any_units(name):
    X = histograms(30, 12, 0)
    kernel, K = KERNELS[name].fit(X)
    centring = np.eye(30) - 1 / 30
    assert np.trace(centring @ K @ centring) / 30 == pytest.approx(1)
    assert_allclose(kernel(X[:5], X), K[:5], atol=1e-9)
    assert_allclose(KERNELS[name].fit(1000 * X)[1], K, atol=1e-9)


@pytest.mark.parametrize("name", KERNELS)
def test_a_view_that_never_varies_gives_a_zero_kernel(name):
    assert not KERNELS[name].fit(np.full((9, 5), 0.2, np.float32))[1].any()

import numpy as np
import pytest

from mklkernels import solve
from mklkernels.bounds import Spectra, global_bound, local_bound, local_fixed_point, radius
from samples import kernel_problem


@pytest.fixture(scope="module")
def centred():
    centring = np.eye(200) - 1 / 200
    return centring @ kernel_problem(n=200)[0] @ centring


@pytest.mark.parametrize(("p", "q"), [(1, np.inf), (4 / 3, 4), (2, 2), (np.inf, 1)])
def test_the_global_bound_is_just_above_a_monte_carlo_estimate(centred, p, q):
    signs = np.random.default_rng(0).choice([-1, 1], (300, 200))
    quadratic_forms = np.einsum("si,mij,sj->sm", signs, centred, signs, optimize=True)
    complexity = 3 * np.sqrt(np.linalg.norm(quadratic_forms, q, axis=1)).mean() / 200
    assert complexity < global_bound(Spectra.of(centred), p, D=3) < 3 * complexity


def test_the_global_bound_of_the_plain_sum_is_the_classical_one(centred):
    classical = np.sqrt(2 * np.trace(centred.sum(axis=0))) / 200
    assert global_bound(Spectra.of(centred), np.inf) == pytest.approx(classical)


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_the_local_bound_holds_and_gives_a_fast_rate_for_finite_rank(p):
    def spectra(n):
        return Spectra(np.pad(np.full((3, 4), 0.25), ((0, 0), (0, n - 4))), largest=1)

    # With 12 white dimensions and a small r, the class is a ball of radius √r in them.
    assert local_bound(spectra(1000), p, r=1e-3) > np.sqrt(1e-3 * 12 / 1000)
    r = local_fixed_point(spectra(1000), p)
    assert local_bound(spectra(1000), p, r) == pytest.approx(r)
    assert r / local_fixed_point(spectra(10_000), p) == pytest.approx(10, rel=0.05)
    assert global_bound(spectra(1000), p) / global_bound(spectra(100_000), p) == pytest.approx(10)


def test_radius_of_a_hard_margin_machine():
    Ks, y = kernel_problem("separable")
    solution = solve(Ks, y, C=1e4, tol=1e-6)
    assert radius(Ks, solution) ** 2 == pytest.approx(2 * solution.objective, rel=1e-3)

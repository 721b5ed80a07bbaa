"""Rademacher bounds of Lp-norm MKL (Kloft and Blanchard, JMLR 13, 2012), from the kernels' spectra.

The class is all f = Σ_m ⟨w_m, φ_m⟩ with Σ ‖w_m‖² / θ_m ≤ D² for some ‖θ‖_p ≤ 1. The paper writes it
as a ball of radius D in the block norm 2p / (p + 1), whose conjugate exponent is 2q. Such a ball
lies in those of larger p, so each bound is a minimum over the conjugate exponents t ≤ 2q.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mklkernels.arrays import Floats
from mklkernels.norms import Lp
from mklkernels.solvers import Solution
from mklkernels.solvers.checks import as_kernels


@dataclass(frozen=True)
class Spectra:
    eigenvalues: Floats
    """Of each centred kernel divided by n, shape (n_kernels, n). They estimate the covariances'."""
    largest: float
    """B, the largest K_m(x, x) after centring."""

    @classmethod
    def of(cls, Ks: ArrayLike) -> Spectra:
        eigenvalues, largest = [], 0.0
        for K in as_kernels(Ks):
            means = K.mean(axis=0, dtype=np.float64)
            centred = K - means - means[:, None] + means.mean()
            eigenvalues.append(np.maximum(np.linalg.eigvalsh(centred)[::-1], 0) / len(K))
            largest = max(largest, float(centred.diagonal().max()))
        return cls(np.array(eigenvalues), largest)


def radius(Ks: ArrayLike, solution: Solution) -> float:
    """Return the D of a solution for one tag."""
    return float(np.sqrt(solution.weights @ (np.asarray(Ks) @ solution.coef @ solution.coef)))


def global_bound(spectra: Spectra, p: float, D: float = 1.0) -> float:
    """Bound the class's empirical Rademacher complexity by D √(t/n ‖(tr J_m)_m‖_{t/2})."""
    traces, n = spectra.eigenvalues.sum(axis=1), spectra.eigenvalues.shape[1]
    return min(
        float(D * np.sqrt(t / n * Lp(t / 2).value(traces))) for t in _exponents(p, len(traces))
    )


def local_bound(spectra: Spectra, p: float, r: float, D: float = 1.0) -> float:
    """Bound the Rademacher complexity of the functions in the class with variance at most r:

        √(16/n ‖(Σ_j min(r M^(1 - 2/t), e D² t² λ_j^(m)))_m‖_{t/2})  +  √(B e) D M^(1/t) t / n

    It assumes that the M kernels' feature spaces are uncorrelated.
    """
    M, n = spectra.eigenvalues.shape

    def bound(t: float) -> float:
        sums = np.minimum(r * M ** (1 - 2 / t), np.e * (D * t) ** 2 * spectra.eigenvalues).sum(
            axis=1
        )
        rest = np.sqrt(spectra.largest * np.e) * D * M ** (1 / t) * t / n
        return float(np.sqrt(16 / n * Lp(t / 2).value(sums)) + rest)

    return min(map(bound, _exponents(p, M)))


def local_fixed_point(spectra: Spectra, p: float, D: float = 1.0) -> float:
    """Return the r at which `local_bound` equals r. Excess risk is at most a multiple of it."""
    r = local_bound(spectra, p, np.inf, D)
    for _ in range(
        40
    ):  # the bound grows no faster than √r, so each pass halves the log of the error
        r = local_bound(spectra, p, r, D)
    return r


def _exponents(p: float, n_kernels: int) -> list[float]:
    """Return values of t from 2 to 2q. Past about 4 log M a larger one only loosens the bounds."""
    most = 2 / (1 - 1 / p) if Lp(p).p > 1 else np.inf
    grid = np.geomspace(2, 4 * np.log(n_kernels + 1) + 2, 25)
    return np.unique(np.minimum(grid, most)).tolist()  # type: ignore[no-any-return]

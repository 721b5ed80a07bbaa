"""Kernels between histograms.

Both χ² and intersection are sums over the bins that two rows share. So the non-zero bins of each
row of X run against a transposed tile of Y, and the inner loop vectorises across the tile.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from mklkernels.arrays import Floats, Ints
from mklkernels.compiled import compiled, compiled_sums
from mklkernels.functions.euclidean import linear_kernel
from mklkernels.functions.inputs import as_rows
from mklkernels.parallel import thread_map

_TILE = 128  # rows of Y in one task
_LANES = 32  # and in one sweep, whose sums then stay in registers
_Sweep = Callable[[Ints, Ints, Floats, Floats, Floats, int], None]


def chi2_kernel(X: ArrayLike, Y: ArrayLike | None = None, gamma: float = 1.0) -> Floats:
    """Return exp(-gamma Σ (x - y)² / (x + y)) for all pairs of rows, as scikit-learn does."""
    K = chi2_distances(X, Y)
    K *= -gamma
    return np.exp(K, out=K)


def chi2_distances(X: ArrayLike, Y: ArrayLike | None = None) -> Floats:
    """Return Σ (x - y)² / (x + y) = Σx + Σy - 4 Σ 1 / (1/x + 1/y), shape (len(X), len(Y))."""
    A, B = as_rows(X, Y, histograms=True)
    # Four reciprocals are multiplied together, so each must stay within the fourth root of the
    # dtype's range. The largest bin is mapped to one end of it, and an empty bin to the other.
    # Both factors are powers of two, so they change no rounding.
    reach = A.dtype.type(2.0 ** (np.finfo(A.dtype).maxexp // 4 - 3))
    unit = A.dtype.type(2.0 ** np.frexp(max(A.max(initial=0), B.max(initial=0)))[1])

    def reciprocals(values: Floats) -> Floats:
        scaled: Floats = np.maximum(values / unit * reach, 1 / reach)
        return np.reciprocal(scaled, out=scaled)

    D = _sum_over_shared_bins(A, B, reciprocals, _sum_harmonic)
    D *= -4 * unit / reach
    sums_a, sums_b = A.sum(axis=1), B.sum(axis=1)
    for start in range(0, len(D), _TILE):  # adding the two sums first keeps D exactly symmetric
        D[start : start + _TILE] += sums_a[start : start + _TILE, None] + sums_b
    if A is B:
        np.fill_diagonal(D, 0)
    return np.maximum(D, 0, out=D)


def intersection_kernel(X: ArrayLike, Y: ArrayLike | None = None) -> Floats:
    """Return Σ min(x, y), shape (len(X), len(Y))."""
    return _sum_over_shared_bins(*as_rows(X, Y, histograms=True), np.asarray, _sum_minima)


def hellinger_kernel(X: ArrayLike, Y: ArrayLike | None = None) -> Floats:
    """Return Σ sqrt(x y), shape (len(X), len(Y))."""
    return linear_kernel(hellinger_roots(X), None if Y is None or Y is X else hellinger_roots(Y))


def hellinger_roots(X: ArrayLike) -> Floats:
    """Return the features whose dot products are the Hellinger kernel."""
    return np.sqrt(as_rows(X, None, histograms=True)[0])


def _sum_over_shared_bins(
    A: Floats, B: Floats, encode: Callable[[Floats], Floats], sweep: _Sweep
) -> Floats:
    if len(B) > max(len(A), _TILE) and len(A) >= 16:  # tiles are the dearer side to prepare
        return np.ascontiguousarray(_sum_over_shared_bins(B, A, encode, sweep).T)
    n_bins = A.shape[1]
    starts, bins, values = _non_zero_bins(A)
    values = encode(values)
    K = np.empty((len(A), len(B)), A.dtype)

    def fill(first: int) -> None:
        last = min(first + _TILE, len(B))
        block = np.empty(
            (last if A is B else len(A), -(-(last - first) // _LANES) * _LANES), A.dtype
        )
        for at in range(first, last, _LANES):
            tile = np.zeros((n_bins + 1, _LANES), A.dtype)  # the extra bin pads the rows of A
            tile[:n_bins, : last - at] = B[at : at + _LANES].T
            sweep(
                starts,
                bins,
                values,
                encode(tile).ravel(),
                block[: at + _LANES if A is B else None],
                at - first,
            )
        block = block[:, : last - first]
        if A is B:
            block[first:] = np.triu(block[first:]) + np.triu(block[first:], 1).T
            K[first:last, :last] = block.T
        K[: len(block), first:last] = block

    for _ in thread_map(fill, range(0, len(B), _TILE), 1 if len(B) <= _TILE else None):
        pass
    return K


@compiled
def _non_zero_bins(A: Floats) -> tuple[Ints, Ints, Floats]:
    """Return A as compressed rows, each padded to a multiple of four with an extra, empty bin."""
    n, n_bins = A.shape
    starts = np.zeros(n + 1, np.int64)
    for i in range(n):
        count = 0
        for k in range(n_bins):
            count += A[i, k] > 0
        starts[i + 1] = starts[i] + (count + 3) // 4 * 4
    bins = np.empty(starts[n] + 4, np.uint32)
    values = np.zeros(starts[n] + 4, A.dtype)
    for i in range(n):
        at = starts[i]
        for k in range(n_bins):  # always write and sometimes advance: no branch to mispredict
            bins[at] = k
            values[at] = A[i, k]
            at += A[i, k] > 0
        for k in range(at, starts[i + 1]):
            bins[k] = n_bins
            values[k] = 0
    return starts, bins, values


@compiled_sums
def _sum_harmonic(
    starts: Ints, bins: Ints, values: Floats, tile: Floats, out: Floats, at: int
) -> None:
    """Write Σ 1 / (u + v) into `out` from column `at`, with one division for four bins."""
    sums = np.empty(_LANES, out.dtype)
    for i in range(len(out)):
        for j in range(_LANES):
            sums[j] = 0
        for k in range(starts[i], starts[i + 1], 4):
            u0, v0 = _entry(bins, values, k)
            u1, v1 = _entry(bins, values, k + 1)
            u2, v2 = _entry(bins, values, k + 2)
            u3, v3 = _entry(bins, values, k + 3)
            for j in range(_LANES):
                a, b = u0 + tile[v0 + j], u1 + tile[v1 + j]
                c, d = u2 + tile[v2 + j], u3 + tile[v3 + j]
                ab, cd = a * b, c * d
                sums[j] += ((a + b) * cd + (c + d) * ab) / (ab * cd)
        for j in range(_LANES):
            out[i, at + j] = sums[j]


@compiled_sums
def _sum_minima(
    starts: Ints, bins: Ints, values: Floats, tile: Floats, out: Floats, at: int
) -> None:
    lanes = min(_LANES, len(tile))  # a count known when compiling would be unrolled, not vectorised
    for i in range(len(out)):
        sums = out[i, at : at + lanes]
        for j in range(lanes):
            sums[j] = 0
        for k in range(starts[i], starts[i + 1], 2):
            (u0, v0), (u1, v1) = _entry(bins, values, k), _entry(bins, values, k + 1)
            for j in range(lanes):
                sums[j] += min(u0, tile[v0 + j]) + min(u1, tile[v1 + j])


@compiled
def _entry(bins: Ints, values: Floats, k: int) -> tuple[float, int]:
    """Return a non-zero value, and where its bin starts in a tile. Unsigned indices vectorise."""
    return values[np.uint64(k)], int(np.int64(bins[np.uint64(k)]) * _LANES)

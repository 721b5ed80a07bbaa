"""Kernels between DNA sequences, of the kinds in ARTS (Sonnenburg, Zien, Rätsch, ISMB 2006).

Each can be named in an estimator's list of kernels. To call one directly, encode first:
`kernel(kernel.encode(sequences), kernel.encode(others))`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from mklkernels.arrays import Counts, Floats, Ints
from mklkernels.compiled import compiled
from mklkernels.functions.dna import (
    OTHER,
    check_same_length,
    encode_aligned,
    encode_dna,
    number_kmers,
)
from mklkernels.functions.euclidean import linear_kernel
from mklkernels.functions.kernel import Kernel
from mklkernels.parallel import thread_map

STACKING_ENERGY = {
    "AA": -5.37, "AC": -10.51, "AG": -6.78, "AT": -6.57, "CA": -6.57,
    "CC": -8.26, "CG": -9.69, "GA": -9.81, "GC": -14.59, "TA": -3.82,
}  # fmt: skip
"""kcal/mol for each step of B-DNA, as tabulated in EMBOSS. A reverse complement has the same."""

TWIST = {
    "AA": 35.6, "AC": 34.4, "AG": 27.7, "AT": 31.5, "CA": 34.5,
    "CC": 33.7, "CG": 29.8, "GA": 36.9, "GC": 40.0, "TA": 36.0,
}  # fmt: skip
"""Degrees for each step, likewise."""


def spectrum(k: int = 4) -> Kernel:
    """The dot product of k-mer counts, wherever they occur. Lengths may differ."""
    _check_range("k", k, 1, 12)
    return Kernel(
        partial(_spectrum, k=k), encode=encode_dna, feature_map=partial(_count_kmers, k=k)
    )


def weighted_degree(degree: int = 8, shift: int = 0) -> Kernel:
    """Counts the k-mers of up to `degree` letters that match at most `shift` positions apart.

    A match of length k counts 2 (degree - k + 1) / (degree (degree + 1)), and 1 / (2 (s + 1)) of
    that if shifted by s > 0 (Rätsch, Sonnenburg, Schölkopf, ISMB 2005).
    """
    _check_range("degree", degree, 1, 100)
    _check_range("shift", shift, 0, 1000)
    return Kernel(partial(_weighted_degree, degree=degree, shift=shift), encode=encode_aligned)


def profile(table: Mapping[str, float], window: int = 1) -> Kernel:
    """The linear kernel on a property of each base pair step, averaged over `window` steps.

    `table` has a value for each dinucleotide or its reverse complement, like `STACKING_ENERGY` and
    `TWIST`. Values are centred, and an ambiguous step is 0.
    """
    _check_range("window", window, 1, 10_000)
    given, values = (
        {step.upper(): value for step, value in table.items()},
        np.zeros((5, 5), np.float32),
    )
    for i, j in np.ndindex(4, 4):
        step, complement = "ACGT"[i] + "ACGT"[j], "TGCA"[j] + "TGCA"[i]
        if step not in given and complement not in given:
            raise ValueError(f"The table has no value for {step}. Give one for it or {complement}.")
        values[i, j] = given.get(step, given.get(complement))
    values[:4, :4] -= values[:4, :4].mean()
    return Kernel(
        linear_kernel,
        encode=partial(_profile, values=values, window=window),
        feature_map=np.asarray,
    )


@dataclass(frozen=True)
class PositionKmers:
    """A kernel for each k and position: 1 if two sequences have the same k-mer there.

    Their weights show which positions matter. They are ordered by k, then by position.
    """

    ks: Sequence[int] = (1, 2, 3)
    length: int = field(default=0, repr=False)
    scales: Floats | float = field(default=1.0, repr=False, compare=False)
    has_features = True

    def __post_init__(self) -> None:
        for k in self.ks:
            _check_range("k", k, 1, 8)

    def encode(self, sequences: Any) -> Ints:
        return encode_aligned(sequences)

    def names(self, name: str, X: Ints) -> list[str]:
        return [f"{name}[k={k},at={at}]" for k in self.ks for at in range(X.shape[1] - k + 1)]

    def fit(self, X: Ints, normalize: bool = True) -> tuple[Self, Floats]:
        fitted = self.fit_sample(X, slice(None), normalize)
        return fitted, fitted(X, X)

    def fit_sample(self, X: Ints, sample: Any, normalize: bool = True) -> Self:
        """Scale to unit variance. Counting is cheap, so this reads far more than `sample`."""
        if X.shape[1] < max(self.ks):
            raise ValueError(f"sequences of {X.shape[1]} letters have no {max(self.ks)}-mers.")
        plain = replace(self, length=X.shape[1], scales=1.0)
        if not normalize:
            return plain
        counts = plain.features(X[:: 1 + len(X) // 10_000])
        shares = np.bincount(counts.columns.ravel(), minlength=counts.widths.sum() + 1)[1:] / len(
            counts.columns
        )
        variances = np.add.reduceat(shares * (1 - shares), np.cumsum(counts.widths) - counts.widths)
        return replace(plain, scales=(variances > 0) / np.maximum(variances, 1e-12))

    def features(self, X: Ints) -> Counts:
        check_same_length(X, self.length)
        widths = np.concatenate([np.full(self.length - k + 1, 4**k) for k in self.ks])
        columns: Any = np.empty(
            (len(X), len(widths)), np.uint16 if widths.sum() < 2**16 else np.uint32
        )
        at = 0
        for k in self.ks:
            number_kmers(X, k, 1 + widths[:at].sum(), 4**k, columns, at)
            at += self.length - k + 1
        return Counts(columns, widths, self.scales * np.ones(len(widths)))

    def __call__(self, X: Ints, Y: Ints) -> Floats:
        """Return all kernels, shape (n_kernels, len(X), len(Y))."""
        A, B = self.features(X), self.features(Y)
        rows, columns = A.columns.T[:, :, None], np.ascontiguousarray(B.columns.T)[:, None]
        return np.asarray(
            (rows == columns) * (A.scales[:, None, None] * (rows > 0)).astype(np.float32)
        )


def _check_range(name: str, value: int, least: int, most: int) -> None:
    if not (isinstance(value, int | np.integer) and least <= value <= most):
        raise ValueError(f"{name} is {value!r}, but must be a whole number from {least} to {most}.")


def _count_kmers(codes: Ints, k: int) -> Counts:
    columns: Any = np.empty(
        (len(codes), max(codes.shape[1] - k + 1, 0)), np.uint16 if k < 8 else np.uint32
    )
    number_kmers(codes, k, 1, 0, columns, 0)
    return Counts(columns, np.array([4**k]), np.ones(1))


def _spectrum(X: Ints, Y: Ints, k: int) -> Floats:
    from scipy.sparse import csr_array

    def counts(codes: Ints) -> Any:
        columns = _count_kmers(codes, k).columns
        rows, places = np.nonzero(columns)
        entries = np.ones(len(rows), np.float32), (rows, columns[rows, places] - 1)
        return csr_array(entries, shape=(len(codes), 4**k))

    if k <= 6:  # few enough columns for a dense product to be faster
        return linear_kernel(counts(X).toarray(), None if Y is X else counts(Y).toarray())
    return np.asarray((counts(X) @ counts(Y).T).toarray())


def _profile(sequences: Any, values: Floats, window: int) -> Floats:
    codes = encode_aligned(sequences)
    if codes.shape[1] <= window:
        raise ValueError(
            f"sequences of {codes.shape[1]} letters are too short for a window of {window}."
        )
    steps = values[codes[:, :-1], codes[:, 1:]]
    return np.asarray(np.lib.stride_tricks.sliding_window_view(steps, window, axis=1).mean(axis=2))


def _weighted_degree(X: Ints, Y: Ints, degree: int, shift: int) -> Floats:
    check_same_length(Y, X.shape[1])
    # By position, so that the loop runs across sequences; and ambiguity gets another code.
    across = np.ascontiguousarray(np.where(Y == OTHER, OTHER + 1, Y).T)
    K = np.zeros((len(X), len(Y)), np.float32)

    def fill(i: int) -> None:
        _add_matches(X[i], across, degree, shift, K[i])

    for _ in thread_map(fill, range(len(X)), 1 if Y.size * (2 * shift + 1) < 10**6 else None):
        pass
    return (K + K.T) / 2 if Y is X else K


@compiled
def _add_matches(x: Ints, across: Ints, degree: int, shift: int, out: Floats) -> None:
    """A run of r ≤ d equal letters ends a match of each length to r, worth r (2d + 1 - r)."""
    length, n = across.shape
    runs, sums = np.empty(n, np.int16), np.empty(n, np.int32)
    most, twice = np.int16(degree), np.int16(2 * degree + 1)
    for s in range(-shift, shift + 1):
        for j in range(n):
            runs[j], sums[j] = 0, 0
        for at in range(max(0, -s), min(length, length - s)):
            letter, others = x[at], across[at + s]
            for j in range(n):
                run = min(np.int16(runs[j] + 1), most) if others[j] == letter else np.int16(0)
                runs[j] = run
                sums[j] += np.int16(run * (twice - run))
        factor = (1 if s == 0 else 0.5 / (abs(s) + 1)) / (degree * (degree + 1))
        for j in range(n):
            out[j] += factor * sums[j]

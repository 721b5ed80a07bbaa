"""Explicit features: kernels K_m = Φ_m Φ_mᵀ, for the linear-time solver."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mklkernels.arrays import Bools, Counts, Floats, Ints
from mklkernels.compiled import compiled_sums
from mklkernels.parallel import stop_if_abandoned
from mklkernels.solvers.inner import WORK_PER_CALL
from mklkernels.workers import Shard


@dataclass(frozen=True)
class Features:
    """All kernels' features side by side: the dense columns, an idle one, then the counted ones."""

    dense: Floats
    counted: Ints
    owners: Ints
    """The kernel of each column; the idle one has n_kernels."""
    scales: Floats
    shards: Sequence[Shard] = ()
    """Workers that hold the rows too, and solve on them."""

    @classmethod
    def of(cls, blocks: Sequence[ArrayLike | Counts]) -> Self:
        """Join a matrix of shape (n, d), or `Counts`, for each kernel."""
        dense, counted = [], []
        dense_owners: list[int] = []
        count_owners: list[int] = []
        scales: list[float] = []
        for block in blocks:
            if isinstance(block, Counts):
                counted.append((block.columns, len(count_owners)))
                count_owners += np.repeat(
                    len(scales) + np.arange(len(block.widths)), block.widths
                ).tolist()
                scales += block.scales.tolist()
            else:
                dense.append(np.asarray(block, np.float32))
                dense_owners += [len(scales)] * dense[-1].shape[1]
                scales.append(1.0)
        lengths = {len(part) for part in (*dense, *(columns for columns, _ in counted))}
        if len(lengths) != 1:
            raise ValueError(
                f"The kernels' features have {sorted(lengths)} rows. Give all the same samples."
            )
        (n,) = lengths
        kind: Any = np.uint16 if len(count_owners) < 2**16 else np.uint32
        parts: list[Any] = [
            c.astype(kind, copy=False) if at == 0 else (c + kind(at)) * (c > 0) for c, at in counted
        ]
        return cls(
            np.hstack([np.empty((n, 0), np.float32), *dense]),
            parts[0]
            if len(parts) == 1
            else np.hstack([np.empty((n, 0), kind), *parts], dtype=kind),
            np.array([*dense_owners, len(scales), *count_owners]),
            np.array(scales),
        )

    @classmethod
    def from_matrix(cls, X: Floats, widths: Sequence[int]) -> Self:
        """Take a float32 matrix whose columns are the kernels' in turn, without a copy."""
        owners = np.repeat(np.arange(len(widths) + 1), [*widths, 1])
        return cls(X, np.empty((len(X), 0), np.uint16), owners, np.ones(len(widths)))

    @property
    def shape(self) -> tuple[int, int, int]:
        """That of the kernels."""
        return len(self.scales), len(self.dense), len(self.dense)

    @property
    def row_length(self) -> int:
        return int(self.dense.shape[1] + self.counted.shape[1])

    @property
    def nbytes(self) -> int:
        return self.dense.nbytes + self.counted.nbytes

    @cached_property
    def sizes(self) -> Floats:
        """About the mean of each kernel's diagonal."""
        return self.sum_by_kernel(self.column_squares)

    @cached_property
    def column_squares(self) -> Floats:
        """About each column's mean square."""
        some = slice(None, None, 1 + len(self.dense) // 500)
        counts = np.bincount(
            self.counted[some].ravel(), minlength=len(self.owners) - self.dense.shape[1]
        )
        squares = np.concatenate([(self.dense[some] ** 2).sum(axis=0), counts])
        return np.asarray(squares / len(self.dense[some]))

    @cached_property
    def constant(self) -> Bools:
        """Which kernels are the same for all samples: those that miss a random contrast."""
        contrast, response = (
            np.random.default_rng(0).normal(size=len(self.dense)),
            np.zeros(len(self.owners)),
        )
        self.add_rows(contrast - contrast.mean(), response)
        return self.sum_by_kernel(response**2) <= 1e-14 * self.sizes

    def take(self, rows: Ints) -> Self:
        return replace(self, dense=self.dense[rows], counted=self.counted[rows], shards=())

    def column_weights(self, theta: Floats) -> Floats:
        return np.asarray(np.append(theta * self.scales, 0)[self.owners])

    def sum_by_kernel(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.owners, values, len(self.scales) + 1)[:-1] * self.scales)

    def times(self, w: Floats) -> Floats:
        """Return Φw, in float64. The idle entry of w must be zero."""
        out = np.empty(len(self.dense))
        for part in self._parts(len(out)):
            _multiply(self.dense[part], self.counted[part], w, out[part])
        return out

    def add_rows(self, factors: Floats, out: Floats) -> None:
        """Add Φᵀ factors to `out`, reading only the rows whose factor is not zero."""
        rows = np.flatnonzero(factors)
        for part in self._parts(len(rows)):
            _add_rows(self.dense, self.counted, rows[part], factors, out)

    def weight_vector(self, theta: Floats, beta: Floats) -> Floats:
        """Return the w for which `times(w)` gives a solution's scores, less its bias."""
        products = np.zeros(len(self.owners))
        self.add_rows(beta, products)
        return self.column_weights(theta) * products

    def combined(self, theta: Floats) -> Floats:
        """Return Σ θ_m K_m itself, for few samples."""
        from scipy.sparse import csr_array

        (n, width), weights = self.dense.shape, self.column_weights(theta)
        entries = (
            np.ones(self.counted.size),
            self.counted.ravel(),
            np.arange(n + 1) * self.counted.shape[1],
        )
        counts = csr_array(entries, shape=(n, len(weights) - width))
        K = (self.dense * weights[:width]) @ self.dense.T
        return np.asarray(K + (counts.multiply(weights[width:]) @ counts.T).toarray())

    def matrices(self) -> Floats:
        return np.array([self.combined(theta) for theta in np.eye(len(self.scales))])

    def _parts(self, n: int) -> Iterator[slice]:
        stride = WORK_PER_CALL // self.row_length + 1
        for first in range(0, n, stride):
            stop_if_abandoned()
            yield slice(first, first + stride)


@compiled_sums
def _multiply(dense: Floats, counted: Ints, w: Floats, out: Floats) -> None:
    table = w[dense.shape[1] :]
    for i in range(len(out)):
        total = 0.0
        for k in range(dense.shape[1]):
            total += dense[i, k] * w[k]
        for k in range(counted.shape[1]):
            total += table[counted[i, k]]
        out[i] = total


@compiled_sums
def _add_rows(dense: Floats, counted: Ints, rows: Ints, factors: Floats, out: Floats) -> None:
    table = out[dense.shape[1] :]
    for i in rows:
        factor = factors[i]
        for k in range(dense.shape[1]):
            out[k] += factor * dense[i, k]
        for k in range(counted.shape[1]):
            table[counted[i, k]] += factor

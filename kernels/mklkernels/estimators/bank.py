"""An estimator's kernels: from its input to what a solver takes, and to the scores of new rows."""

import reprlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from mklkernels.arrays import Floats, Ints
from mklkernels.estimators.precomputed import FOR_MATRICES
from mklkernels.functions import Kernel, named_kernel
from mklkernels.functions.nystroem import nystroem_map
from mklkernels.solvers import Kernels
from mklkernels.solvers.checks import as_kernels
from mklkernels.solvers.features import Features
from mklkernels.solvers.on_demand import KernelRows
from mklkernels.workers import spread

DEFAULT_KERNELS = (("rbf", "rbf", None), ("linear", "linear", None))

_ENTRIES = 20_000_000  # kernel values computed at a time


class Bank:
    """Kernels on columns of the input, fitted to the training rows.

    An entry of the list may stand for many kernels, as `PositionKmers` does.
    """

    def __init__(self, specifications: Sequence[Any] | None, one_class: bool) -> None:
        self._one_class = one_class
        self._centres: dict[int, Floats] = {}
        self._entries = [_parse(entry) for entry in _listed(specifications)]
        self._maps: dict[int, Floats] = {}

    def fit(
        self, X: Any, normalize: bool, linear: bool, memory: float, n_landmarks: int,
        dtype: type, rng: np.random.RandomState,
    ) -> Kernels:  # fmt: skip
        """Return whole matrices if they fit in `memory`; else exact features, or rows on demand.

        With `linear`, return features in any case, from landmarks for kernels that have none.
        """
        self._entries = [(name, k, at(X) if callable(at) else at) for name, k, at in self._entries]
        self._rows = self._encode(X)
        # A large mean would round a column's variation away. One class is learned against the
        # origin, though, so a linear kernel must then keep its own.
        for e, (_, kernel, _) in enumerate(self._entries):
            if getattr(kernel, "shift_free", False) and (kernel.is_distance or not self._one_class):
                self._centres[e] = (
                    self._rows[e].mean(axis=0, dtype=float).astype(self._rows[e].dtype)
                )
                self._rows[e] = self._rows[e] - self._centres[e]
        n = len(self._rows[0])
        self.names = [
            each
            for (name, kernel, _), rows in zip(self._entries, self._rows, strict=True)
            for each in kernel.names(name, rows)
        ]
        if not linear and (len(self.names) + 1) * n * n * np.dtype(dtype).itemsize <= memory * 1e9:
            return self._fit_whole(normalize, dtype)

        self._landmarks = np.sort(rng.permutation(n)[:n_landmarks])
        for e, (name, kernel, columns) in enumerate(self._entries):
            with _blaming(name):
                fitted = kernel.fit_sample(self._rows[e], self._landmarks, normalize)
            self._entries[e] = name, fitted, columns
        exact = all(kernel.has_features for _, kernel, _ in self._entries)
        explicit = linear or (exact and not self._one_class)
        for e, (name, kernel, _) in enumerate(self._entries):
            if not kernel.has_features:
                rows = self._rows[e][self._landmarks]
                K = as_kernels([kernel(rows, rows)], names=[name])[0]
                if explicit:
                    self._maps[e] = nystroem_map(K)
        if explicit:
            return self._features(self._rows)
        blocks = (np.arange(first, min(first + 64, n)) for first in range(0, n, 64))
        diagonals = np.hstack(
            [self._between(*[self._take(b)] * 2).diagonal(0, 1, 2) for b in blocks]
        )
        return KernelRows(
            lambda some: self._between(self._take(some), self._rows), diagonals, memory
        )

    def scores(self, X: Any, weights: Floats, coef: Floats, planes: Floats | None) -> Floats:
        """Return the scores without the bias, shape (len(X), n_outputs)."""
        rows = self._encode(X)
        if planes is not None:
            parts = (self._features(part) for part in _in_parts(rows, 10_000))
            return np.vstack([np.column_stack([f.times(w) for w in planes]) for f in parts])
        used = coef.any(axis=0)
        support = np.flatnonzero(used) if used.any() else np.arange(1)  # kernels need some row
        blocks = self._in_blocks(rows, self._take(support))
        return np.vstack(
            [np.einsum("mit,tm->it", Ks @ coef[:, support].T, weights) for Ks in blocks]
        )

    def matrices(self, X: Any, Y: Any = None) -> Iterator[Floats]:
        """Yield the kernels between X and Y, or the training rows, some rows of X at a time."""
        others = self._rows if Y is None else self._encode(Y)
        return self._in_blocks(self._encode(X), others)

    def _in_blocks(self, rows: list[Any], others: list[Any]) -> Iterator[Floats]:
        size = _ENTRIES // (len(self.names) * len(others[0])) + 1
        return (self._between(part, others) for part in _in_parts(rows, size))

    def _fit_whole(self, normalize: bool, dtype: type) -> Floats:
        n, filled = len(self._rows[0]), 0
        Ks: Floats = np.empty((len(self.names), n, n), dtype)

        entries, rows = list(self._entries), self._rows

        def fit(e: int) -> tuple[Any, Floats]:
            with _blaming(entries[e][0]):
                fitted, K = entries[e][1].fit(rows[e], normalize)
            return fitted, K.reshape(-1, n, n)

        for e, (fitted, K) in enumerate(spread(fit, range(len(entries)), map)):
            self._entries[e] = entries[e][0], fitted, entries[e][2]
            Ks[filled : filled + len(K)] = K
            filled += len(K)
        return as_kernels(Ks, names=self.names)

    def _encode(self, X: Any) -> list[Any]:
        encoded = []
        for name, kernel, columns in self._entries:
            with _blaming(name):
                chosen = X if columns is None else _safe_indexing(X, columns, axis=1)
                if 0 in np.shape(chosen)[1:]:
                    raise ValueError("its columns select nothing.")
                encoded.append(kernel.encode(chosen))
        return [x - self._centres[e] if e in self._centres else x for e, x in enumerate(encoded)]

    def _take(self, samples: Ints) -> list[Any]:
        return [rows[samples] for rows in self._rows]

    def _between(self, A: list[Any], B: list[Any]) -> Floats:
        blocks = []
        for (name, kernel, _), a, b in zip(self._entries, A, B, strict=True):
            with _blaming(name):
                blocks.append(kernel(a, b).reshape(-1, len(a), len(b)))
                if not np.isfinite(blocks[-1].sum()):
                    raise ValueError("it gave NaN or infinity.")
        return np.concatenate(blocks)

    def _features(self, encoded: list[Any]) -> Features:
        blocks = []
        for e, ((name, kernel, _), rows) in enumerate(zip(self._entries, encoded, strict=True)):
            with _blaming(name):
                if e in self._maps:
                    landmarks = self._rows[e][self._landmarks]
                    parts = (kernel(part, landmarks) for (part,) in _in_parts([rows], 4096))
                    blocks.append(np.vstack([K.astype(np.float32) @ self._maps[e] for K in parts]))
                else:
                    blocks.append(kernel.features(rows))
        return Features.of(blocks)


def _in_parts(encoded: list[Any], size: int) -> Iterator[list[Any]]:
    return (
        [rows[first : first + size] for rows in encoded]
        for first in range(0, len(encoded[0]), size)
    )


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, IndexError) as error:
        raise ValueError(f"Kernel {name!r}: {error}") from error
    except TypeError as error:
        raise TypeError(f"Kernel {name!r}: {error}") from error


def _listed(specifications: Any) -> Sequence[Any]:
    if specifications is None:
        return DEFAULT_KERNELS
    entries = specifications if isinstance(specifications, list | tuple) else []
    if entries and all(isinstance(entry, list | tuple) and len(entry) == 3 for entry in entries):
        return entries
    raise ValueError(
        f"kernels is {reprlib.repr(specifications)}. Give a list of (name, kernel, columns) such "
        f"as [('size', 'rbf', [0, 1])]. {FOR_MATRICES}"
    )


def _parse(entry: Any) -> tuple[str, Any, Any]:
    name, kernel, columns = entry
    with _blaming(name):
        if isinstance(kernel, str):
            kernel = named_kernel(kernel)
        elif not callable(kernel):
            raise ValueError(f"it is neither a kernel's name nor a function. {FOR_MATRICES}")
        elif not hasattr(kernel, "fit_sample"):
            kernel = Kernel(partial(_call, kernel), encode=np.asarray)
    return name, kernel, columns


def _call(function: Callable[[Any, Any], Any], X: Any, Y: Any) -> Floats:
    return np.array(function(X, Y), np.float64)  # a copy, as it will be scaled in place

"""Kernels that do not fit in memory: rows are computed when needed, and the useful ones kept."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklkernels.parallel import stop_if_abandoned
from mklkernels.solvers.rows import RowSolver
from mklkernels.solvers.smo import kkt_violations

_BATCH = 128  # rows computed at a time: enough for matrix products to run at full speed


@dataclass(frozen=True)
class KernelRows:
    """Kernels on n samples, given by a function."""

    rows: Callable[[Ints], Floats]
    """Takes sample indices, and returns their rows with shape (n_kernels, len(indices), n)."""
    diagonals: Floats
    """Shape (n_kernels, n)."""
    memory: float = 4.0
    """Gigabytes for the rows that are kept."""

    @property
    def shape(self) -> tuple[int, int, int]:
        n_kernels, n = self.diagonals.shape
        return n_kernels, n, n


class OnDemandSolver(RowSolver):
    """Solves among the rows at hand, then swaps the idlest for those that most want to move."""

    def __init__(self, kernels: KernelRows) -> None:
        n_kernels, n, _ = kernels.shape
        # A kept row is stored for each kernel and once combined. A batch in flight needs room too.
        capacity = min(int(0.75 * kernels.memory * 1e9 / (4 * n * (n_kernels + 1))), n)
        if capacity < min(8, n):
            raise ValueError(
                f"memory leaves {kernels.memory:g} GB a thread, too little for a few rows of "
                f"{n_kernels} kernels on {n} samples. Raise it, or use the linear solver."
            )
        self._compute, self._batch = kernels.rows, min(_BATCH, max(2, capacity // 8))
        Ks = np.empty((n_kernels, capacity, n), np.float32)
        Ks[:, :1] = kernels.rows(np.arange(1))
        super().__init__(Ks, kernels.diagonals)
        self.places[1:] = -1

    def move(self, beta: Floats) -> None:
        changed, change = np.flatnonzero(beta != self.beta), beta - self.beta
        absent = changed[self.places[changed] < 0]
        self._add(changed[self.places[changed] >= 0], change)
        for first in range(0, len(absent), self._batch):
            self._load(absent[first : first + self._batch], np.abs(beta))
            self._add(absent[first : first + self._batch], change)
        self.beta = beta

    def improve(self, theta: Floats, tol: float) -> None:
        epsilon, fresh = self.loss.epsilon, min(4 * self._batch, self.Ks.shape[1] // 2)
        for _ in range(2 + 4 * len(self.beta) // fresh):
            model, g = self._expand(theta)
            violations = kkt_violations(g, self.beta, model.lower, model.upper, epsilon)
            wanted = np.flatnonzero((violations > tol / 2) & (self.places < 0))
            # Steps come in pairs, so take as many that want to rise as want to fall.
            sides = (wanted[g[wanted] > 0], wanted[g[wanted] <= 0])
            self._load(
                np.concatenate([s[np.argsort(-violations[s])[: fresh // 2]] for s in sides]),
                violations,
            )
            here = self.places >= 0
            lower, upper = (np.where(here, end, self.beta) for end in (model.lower, model.upper))
            self._step(theta, tol, model._replace(lower=lower, upper=upper), g)
            if not len(wanted):
                break

    def _load(self, samples: Ints, worth: Floats) -> None:
        """Compute these samples' rows, in free places or else those of the least worth."""
        held = np.flatnonzero(self.places >= 0)
        free = np.arange(len(held), self.Ks.shape[1])[: len(samples)]
        leaving = held[np.argsort(worth[held])[: len(samples) - len(free)]]
        places = np.concatenate([free, self.places[leaving]])
        self.places[leaving], self.places[samples] = -1, places
        if len(leaving):
            self._combine_for(self._combined_theta)
        for first in range(0, len(samples), self._batch):
            stop_if_abandoned()
            part = slice(first, first + self._batch)
            self.Ks[:, places[part]] = self._compute(samples[part])

"""What the three estimators share."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from mklkernels.arrays import Floats, Ints
from mklkernels.estimators.bank import Bank
from mklkernels.estimators.precomputed import FOR_MATRICES, Precomputed, check_square
from mklkernels.norms import Norm
from mklkernels.solvers import Kernels, Solution, solve_path
from mklkernels.solvers.checks import as_sample_weights, check_positive
from mklkernels.solvers.features import Features
from mklkernels.solvers.on_demand import KernelRows
from mklkernels.solvers.placing import placed

Setting = tuple[float | Norm, float]


class BaseMKL(BaseEstimator):  # type: ignore[misc]
    """Subclasses store the parameters of docs/kernels.md, and say what is to be learned."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the kernel weights and the dual coefficients."""
        next(self._fit_path(X, y, sample_weight, [(self.p, getattr(self, "C", 1.0))]))
        return self

    def path(
        self, X: Any, y: Any, settings: Sequence[Setting], sample_weight: Any = None
    ) -> list[Self]:
        """Return a fitted copy for each (p, C). They share kernels, and each warms up the next."""
        working = copy.copy(self)
        return [copy.copy(working) for _ in working._fit_path(X, y, sample_weight, settings)]

    def combined_kernel(self, X: Any, Y: Any = None) -> Floats:
        """Return Σ θ_m K_m between X and Y, or X and the training samples.

        With several outputs, each has its own weights, and the result has a leading axis for them.
        """
        check_is_fitted(self)
        Y = None if Y is None else self._check_input(Y, reset=False)
        blocks = self._bank.matrices(self._check_input(X, reset=False), Y)
        K = np.concatenate([np.tensordot(self.kernel_weights_, Ks, 1) for Ks in blocks], axis=-2)
        return K if Y is not None or self._is_precomputed else K[..., self._places]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is_precomputed
        return tags

    def _targets(self, y: Any, weights: Floats) -> tuple[Floats, Floats]:
        """Return the solver's targets and sample weights, both of shape (n, n_outputs)."""
        raise NotImplementedError

    def _loss(self) -> dict[str, Any]:
        """Return the options of `solve` that say the loss."""
        raise NotImplementedError

    def _after_solving(
        self, Ks: Kernels, targets: Floats, weights: Floats, settings: Sequence[Setting]
    ) -> Iterator[None]:
        """Set whatever else a fitted estimator needs, for one setting after another."""
        return (None for _ in settings)

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.kernels, str) and self.kernels == "precomputed"

    def _fit_path(
        self, X: Any, y: Any, sample_weight: Any, settings: Sequence[Setting]
    ) -> Iterator[None]:
        """Become the fitted estimator for each setting in turn."""
        check_positive(memory=self.memory, n_landmarks=self.n_landmarks, tol=self.tol)
        X = self._check_input(X, reset=True)
        n = len(X)
        if self._is_precomputed:
            check_square(X)
        targets, weights = self._targets(y, as_sample_weights(sample_weight, (n,), n)[0])
        kept, self._places = _distinct(X, targets, weights, merge=not self._is_precomputed)
        merged = np.zeros((len(kept), weights.shape[1]))
        np.add.at(merged, self._places, weights)
        targets, dtype = targets[kept], np.float32 if self.tol >= 1e-4 else np.float64

        self._bank: Any
        if self._is_precomputed:
            if self.solver == "linear":
                raise ValueError("The linear solver needs features, not precomputed kernels.")
            self._bank = Precomputed()
            Ks = self._bank.fit(X, kept, self.normalize, dtype)
        else:
            self._bank = Bank(self.kernels, one_class=self._loss()["loss"] == "one_class")
            Ks = self._bank.fit(
                _safe_indexing(X, kept), self.normalize, self.solver == "linear", self.memory,
                self.n_landmarks, dtype, check_random_state(self.random_state),
            )  # fmt: skip
        Ks, self.kernel_names_ = placed(Ks), self._bank.names
        self.storage_ = {Features: "features", KernelRows: "rows"}.get(type(Ks), "matrices")

        solutions = self._solve(Ks, targets, merged, settings, self.tol)
        extras = self._after_solving(Ks, targets, merged, settings)
        shares = weights / np.maximum(merged[self._places], 1e-300)
        for (p, C), solution, _ in zip(settings, solutions, extras, strict=True):
            self.set_params(p=p, **({"C": C} if hasattr(self, "C") else {}))
            self._take(Ks, solution, shares)
            yield

    def _solve(
        self, Ks: Kernels, targets: Floats, weights: Floats, settings: Sequence[Setting], tol: float
    ) -> list[Solution]:
        options = self._loss()
        solver = "alternating" if self.solver == "linear" else self.solver
        if options["loss"] == "one_class":
            weights = weights[:, 0]
        return solve_path(
            Ks, targets, settings, tol, solver, False, sample_weight=weights,
            max_iter=self.max_iter, n_jobs=self.n_jobs, names=self.kernel_names_, **options,
        )  # fmt: skip

    def _take(self, Ks: Kernels, solution: Solution, shares: Floats) -> None:
        weights, coef = np.atleast_2d(solution.weights, solution.coef)
        planes = (
            list(map(Ks.weight_vector, weights, coef, strict=True))
            if isinstance(Ks, Features)
            else None
        )
        self._solution = weights, coef, None if planes is None else np.array(planes)

        gaps, rounds = np.atleast_1d(solution.gap, solution.n_iter)
        if len(coef) == 1:
            self.kernel_weights_, self.duality_gap_, self.n_iter_ = (
                weights[0],
                gaps.item(),
                rounds.item(),
            )
        else:
            self.kernel_weights_, self.duality_gap_, self.n_iter_ = weights, gaps, rounds
        self.intercept_ = np.atleast_1d(solution.bias)
        every = coef[:, self._places] * shares.T
        self.support_ = np.flatnonzero(every.any(axis=0))
        self.dual_coef_ = every[:, self.support_]

    def _scores(self, X: Any) -> Floats:
        """Return shape (n, n_outputs)."""
        check_is_fitted(self)
        scores = self._bank.scores(self._check_input(X, reset=False), *self._solution)
        return np.asarray(scores + self.intercept_)

    def _check_input(self, X: Any, reset: bool) -> Any:
        """Check the input's shape. Each kernel checks the values in its own columns."""
        if self._is_precomputed:
            X = check_array(
                X, dtype=(np.float64, np.float32), allow_nd=True, ensure_all_finite=False
            )
            if reset:
                self.n_features_in_ = X.shape[1]
            return np.atleast_3d(X)
        if getattr(X, "ndim", 0) == 3:
            raise ValueError(f"X has shape {X.shape}, but a row a sample is needed. {FOR_MATRICES}")
        if _is_text_column(X):
            X = np.array(X, object)[:, None]
        if hasattr(X, "columns") and 0 not in X.shape:
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)


def _is_text_column(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return any(isinstance(x, str) for x in X)
    return getattr(X, "ndim", 0) == 1 and len(X) > 0 and isinstance(next(iter(X)), str)


def _distinct(X: Any, targets: Floats, weights: Floats, merge: bool) -> tuple[Ints, Ints]:
    """Return the samples to train on, and where among them each given sample counts.

    Those without weight are left out. Equal numeric samples become one, in a fixed order, so that a
    weight of two and a repeated row give the very same model.
    """
    used, places = np.flatnonzero(weights.any(axis=1)), np.zeros(len(weights), np.int64)
    if not merge or (values := np.asarray(X)).dtype.kind not in "fiub":
        places[used] = np.arange(len(used))
        return used, places
    rows = np.hstack([np.ascontiguousarray(a[used]).view(np.uint8) for a in (values, targets)])
    _, firsts, places[used] = np.unique(rows.view(f"V{rows.shape[1]}").ravel(), True, True)
    return used[firsts], places

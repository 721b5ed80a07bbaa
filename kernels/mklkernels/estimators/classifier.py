"""Classification: binary, multiclass and multi-label."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from mklkernels.arrays import Floats
from mklkernels.estimators.base import BaseMKL, Setting
from mklkernels.folds import assign_folds
from mklkernels.losses import CLASSIFICATION
from mklkernels.norms import Norm
from mklkernels.solvers import Kernels

_FOLDS = 3


class MKLClassifier(ClassifierMixin, BaseMKL):  # type: ignore[misc]
    """A classifier that learns a weight for each kernel. See docs/kernels.md for the parameters.

    Each class is learned against the rest, with weights of its own. A matrix `y` of 0 and 1 is
    multi-label, and NaN in it means unknown.
    """

    def __init__(
        self, kernels: Any = None, *, p: float | Norm = 4 / 3, C: float = 1.0, loss: str = "hinge",
        class_weight: Any = None, probability: bool = True, normalize: bool = True,
        solver: str = "auto", tol: float = 1e-3, max_iter: int = 2000, memory: float = 4.0,
        n_landmarks: int = 1000, n_jobs: int | None = None, random_state: Any = 0,
    ) -> None:  # fmt: skip
        self.kernels, self.p, self.C, self.loss = kernels, p, C, loss
        self.class_weight, self.probability, self.normalize = class_weight, probability, normalize
        self.solver, self.tol, self.max_iter, self.memory = solver, tol, max_iter, memory
        self.n_landmarks, self.n_jobs, self.random_state = n_landmarks, n_jobs, random_state

    def decision_function(self, X: Any) -> Floats:
        """Return a score for each class or label; for two classes, one for the second."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Any:
        scores = self._scores(X)
        if self._label_type is not None:
            return (scores > 0).astype(self._label_type)
        return self.classes_[_per_class(scores).argmax(axis=1)]

    @available_if(lambda self: self.probability)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Return probabilities, which always agree with `predict`.

        They are a softmax of the scores, or a sigmoid for each label, with a steepness that was
        fitted to out-of-fold scores.
        """
        scores = self._scores(X) * self._steepness
        return np.asarray(
            softmax(_per_class(scores), axis=1) if self._label_type is None else expit(scores)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _loss(self) -> dict[str, Any]:
        if self.loss not in CLASSIFICATION:
            raise ValueError(f"loss is {self.loss!r}. Choose from {', '.join(CLASSIFICATION)}.")
        return {"loss": self.loss}

    def _targets(self, y: Any, weights: Floats) -> tuple[Floats, Floats]:
        if y is None:
            raise ValueError("MKLClassifier requires y to be passed, but the target y is None.")
        y = check_array(y, dtype=None, ensure_2d=False, ensure_all_finite=False, input_name="y")
        check_consistent_length(y, weights)
        self._label_type = None
        if y.ndim == 2 and y.shape[1] > 1:
            return self._label_targets(y, weights)
        y = check_array(column_or_1d(y, warn=True), dtype=None, ensure_2d=False, input_name="y")
        check_classification_targets(y)
        self.classes_ = np.unique(y[weights > 0])
        if len(self.classes_) < 2:
            raise ValueError(f"y has only one class, {self.classes_[0]}. At least two are needed.")
        signs = np.where(y[:, None] == self.classes_, 1.0, -1.0)
        signs = signs[:, 1:] if len(self.classes_) == 2 else signs
        return signs, self._weigh(y, weights)[:, None] * np.ones(signs.shape)

    def _label_targets(self, y: Any, weights: Floats) -> tuple[Floats, Floats]:
        values = np.asarray(y, np.float64)
        if not (np.isnan(values) | (values == 0) | (values == 1)).all():
            raise ValueError(
                "A multi-label y holds only 0, 1 and NaN (unknown). Recode the labels."
            )
        self.classes_, self._label_type = np.arange(y.shape[1]), y.dtype
        signs = np.nan_to_num(2 * values - 1)
        for t, column in enumerate(signs[weights > 0].T):
            if not (1 in column and -1 in column):
                raise ValueError(f"Column {t} of y has only one class. It needs both a 0 and a 1.")
        columns = [self._weigh((s > 0).astype(int), weights * np.abs(s)) for s in signs.T]
        return signs, np.column_stack(columns)

    def _weigh(self, y: Any, weights: Floats) -> Floats:
        """Return the sample weights times their classes' weights."""
        used, weighted = weights > 0, weights.copy()
        if self.class_weight is not None:
            classes, codes = np.unique(y[used], return_inverse=True)
            factors = compute_class_weight(
                self.class_weight, classes=classes, y=y[used], sample_weight=weights[used]
            )
            weighted[used] *= factors[codes]
        return weighted

    def _after_solving(
        self, Ks: Kernels, targets: Floats, weights: Floats, settings: Sequence[Setting]
    ) -> Iterator[None]:
        held_out = self._hold_out(Ks, targets, weights, settings) if self.probability else None
        for s in range(len(settings)):
            self._steepness: Any = 2.0  # what hinge scores usually get, for want of held-out ones
            if held_out is not None and self._label_type is None:
                self._steepness = _fit_steepness(held_out[s], targets, weights[:, 0])
            elif held_out is not None:
                columns = zip(held_out[s].T, targets.T, weights.T, strict=True)
                self._steepness = np.array(
                    [_fit_steepness(f[:, None], y[:, None], w) for f, y, w in columns]
                )
            yield

    def _hold_out(
        self, Ks: Kernels, targets: Floats, weights: Floats, settings: Sequence[Setting]
    ) -> Floats:
        """Return out-of-fold scores, shape (n_settings, n, n_outputs)."""
        signs = targets * (weights > 0)
        folds = assign_folds(signs, _FOLDS, check_random_state(self.random_state).randint(2**31))
        for sign in (1, -1):  # a class of one sample cannot be held out
            folds[(signs == sign) & ((signs == sign).sum(axis=0) == 1)] = -1
        scores = np.tile(signs, (len(settings), 1, 1))
        for fold in range(_FOLDS):
            solutions = self._solve(
                Ks, targets, weights * (folds != fold), settings, max(self.tol, 2e-2)
            )
            scores = np.where(folds == fold, [solution.scores.T for solution in solutions], scores)
        return scores


def _per_class(scores: Floats) -> Floats:
    return np.column_stack([np.zeros(len(scores)), scores]) if scores.shape[1] == 1 else scores


def _fit_steepness(scores: Floats, signs: Floats, weights: Floats) -> float:
    """Return the factor on the scores that gives their softmax the least log loss."""
    scores, truth = _per_class(scores), _per_class(signs).argmax(axis=1)
    doubt = 1 / (np.count_nonzero(weights) + 2)  # keeps well-parted classes from claiming certainty
    wanted = (1 - doubt) * np.eye(scores.shape[1])[truth] + doubt / scores.shape[1]

    def loss(log_factor: float) -> float:
        return -float(
            weights @ (wanted * log_softmax(np.exp(log_factor) * scores, axis=1)).sum(axis=1)
        )

    return float(np.exp(minimize_scalar(loss, bounds=(-5, 7), method="bounded").x))

"""Cross-validation over p and C that computes each fold's kernels once, and starts warm."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing

from mklkernels.arrays import Floats
from mklkernels.estimators.base import BaseMKL
from mklkernels.estimators.precomputed import check_square
from mklkernels.norms import Norm


@dataclass(frozen=True)
class PathSearch:
    scores: Floats
    """Shape (len(p), len(C), n_folds)."""
    best_params: dict[str, Any]
    best_estimator: Any
    """Fitted on all samples."""


def search_path(
    estimator: BaseMKL,
    X: Any,
    y: Any,
    p: Sequence[float | Norm] = (np.inf, 2, 4 / 3, 1.125, 1),
    C: Sequence[float] = (0.1, 1, 10),
    *,
    cv: Any = 5,
    scoring: Any = None,
    groups: Any = None,
) -> PathSearch:
    """Score every pair of `p` and `C`, as `GridSearchCV` would. Give both in order, up or down."""
    if not isinstance(estimator, BaseMKL):
        raise ValueError(
            "search_path takes an MKL estimator itself. For a Pipeline, use GridSearchCV."
        )
    if pairwise := estimator.__sklearn_tags__().input_tags.pairwise:
        check_square(np.atleast_3d(X))
    p, C = np.array(p, object, ndmin=1).tolist(), np.array(C, ndmin=1).tolist()
    # Up and down the Cs in turn, so that every step is to a neighbour.
    order = [(i, j) for i in range(len(p)) for j in range(len(C))[:: -1 if i % 2 else 1]]
    folds = list(check_cv(cv, y, classifier=is_classifier(estimator)).split(X, y, groups))
    scorer, scores = check_scoring(estimator, scoring), np.empty((len(p), len(C), len(folds)))
    working = clone(estimator)
    if "probability" in working.get_params() and scoring in _WITHOUT_PROBABILITIES:
        working.set_params(probability=False)
    for f, (train, test) in enumerate(folds):
        known, new = (_safe_indexing(X, rows) for rows in (train, test))
        if pairwise:
            known, new = known[:, train], new[:, train]
        models = working.path(known, _safe_indexing(y, train), [(p[i], C[j]) for i, j in order])
        for (i, j), model in zip(order, models, strict=True):
            scores[i, j, f] = scorer(model, new, _safe_indexing(y, test))
    i, j = divmod(int(scores.mean(axis=2).argmax()), len(C))
    best = {"p": p[i], "C": C[j]}
    return PathSearch(scores, best, clone(estimator).set_params(**best).fit(X, y))


_WITHOUT_PROBABILITIES = (
    None,
    "accuracy",
    "balanced_accuracy",
    "average_precision",
    "roc_auc",
    "f1",
    "f1_macro",
)

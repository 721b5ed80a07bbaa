"""scikit-learn's classifiers on the same views that MKL gets, laid side by side."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.neural_network import MLPClassifier

from mklkernels.arrays import Floats
from mklkernels.workers import spread
from mklvision.labels.answers import UNKNOWN, YES
from mklvision.labels.dataset import Labels
from mklvision.learning.metrics import average_precision

_Fit = Callable[[Floats, Labels, Floats, float, int], Floats]


def _per_tag(make: Callable[[float, int], Any]) -> _Fit:
    def fit(X: Floats, labels: Labels, test: Floats, value: float, seed: int) -> Floats:
        def scores(y: Labels) -> Any:
            if len(np.unique(y[y != UNKNOWN])) < 2:
                return np.zeros(len(test))
            return make(value, seed).fit(X[y != UNKNOWN], y[y != UNKNOWN]).decision_function(test)

        return np.array(list(spread(scores, labels.T))).T

    return fit


def _mlp(X: Floats, labels: Labels, test: Floats, alpha: float, seed: int) -> Floats:
    """One network for all tags. It has no way to skip a label, so unknown counts as no."""
    network = MLPClassifier(
        (256,), alpha=alpha, max_iter=40, learning_rate_init=3e-3, random_state=seed
    )
    targets = np.column_stack([labels == YES, labels[:, 0] != YES])  # multi-label even for one tag
    return np.asarray(network.fit(X, targets).predict_proba(test))[:, :-1]


BASELINES: dict[str, tuple[_Fit, str, tuple[float, ...]]] = {
    "perceptron": (
        _per_tag(lambda alpha, seed: Perceptron(penalty="l2", alpha=alpha, random_state=seed)),
        "alpha",
        (1e-7, 1e-5),
    ),
    "logistic": (
        _per_tag(lambda C, seed: LogisticRegression(alpha=1 / C, max_iter=300)),
        "C",
        (0.3, 3, 30),
    ),
    "MLP": (_mlp, "alpha", (1e-3, 1e-1)),
}


def baseline_scores(
    rows: list[Floats], test_rows: list[Floats], labels: Labels, seed: int
) -> Iterator[tuple[str, Floats, str]]:
    """Yield each one's name, test scores and setting, tuned on a quarter of the training rows."""
    X, test = _side_by_side(rows, test_rows)
    out = np.random.default_rng(seed).permutation(len(X)) % 4 == 0

    def quality(scores: Floats) -> float:
        columns = zip(scores.T, labels[out].T, strict=True)
        return sum(
            average_precision(s[y != UNKNOWN], y[y != UNKNOWN] == YES)
            for s, y in columns
            if YES in y
        )

    for name, (fit, setting, values) in BASELINES.items():
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            qualities = [quality(fit(X[~out], labels[~out], X[out], v, seed)) for v in values]
            best = values[int(np.argmax(qualities))]
            scores = fit(X, labels, test, best, seed)
        yield name, scores, f"{setting} = {best:g}"


def _side_by_side(rows: list[Floats], test_rows: list[Floats]) -> tuple[Floats, Floats]:
    """Centre each view at unit variance and join them. Histograms are square-rooted first.

    With more columns than rows, the result is turned into the span of the training rows. That
    keeps every dot product with them, and spares the classifiers most of their work.
    """
    parts = []
    for A, B in zip(rows, test_rows, strict=True):
        both = np.vstack([A, B])
        both = np.sqrt(both) if both.min() >= 0 else both
        both -= both[: len(A)].mean(axis=0)
        parts.append(both / (np.sqrt(both[: len(A)].var(axis=0).sum()) or 1))
    n = len(rows[0])
    if sum(part.shape[1] for part in parts) <= n:
        joined = np.hstack(parts)
    else:
        products = np.asarray(sum(part @ part[:n].T for part in parts))
        values, vectors = np.linalg.eigh(products[:n])
        kept = values > 1e-6 * values[-1]
        joined = products @ (vectors[:, kept] / np.sqrt(values[kept]))
    return joined[:n], joined[n:]

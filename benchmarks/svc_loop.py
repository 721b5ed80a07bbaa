"""The peer: Lp-norm MKL as a loop around scikit-learn's SVC. Also the gap that both sides face."""

import time

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC


def relative_gap(theta, beta, forms, scores, y, p, C):
    q = np.inf if p == 1 else p / (p - 1)
    primal = theta @ forms / 2 + C * np.maximum(0, 1 - y * scores).sum()
    return (primal - beta @ y + forms.max() * np.linalg.norm(forms / forms.max(), q) / 2) / primal


def exact_gap(Ks, y, p, C, theta, beta, bias):
    """Recompute a solution's gap in float64. Labels of 0 are left out."""
    support, known = np.flatnonzero(beta), y != 0
    outputs = np.array([beta[support] @ K[support].astype(np.float64) for K in Ks])
    scores = (theta @ outputs + bias)[known]
    return relative_gap(theta, beta[known], outputs @ beta, scores, y[known], p, C)


def svc_loop(Ks, y, p, C, tol, seconds):
    """Return (θ, β, b), or None if the gap is still open after `seconds`.

    SVC's own tolerance starts at its default, and tightens when the SVM's own gap dominates.
    """
    deadline, inner = time.perf_counter() + seconds, 1e-3
    theta = np.full(len(Ks), len(Ks) ** (-1 / p))
    while time.perf_counter() < deadline:
        K = np.tensordot(theta.astype(np.float32), Ks, 1)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            svm = SVC(kernel="precomputed", C=C, tol=inner).fit(K, y)
        beta = np.zeros(len(y))
        beta[svm.support_] = svm.dual_coef_[0]
        outputs = (Ks.reshape(-1, len(y)) @ beta.astype(np.float32)).reshape(len(Ks), -1)
        forms, scores = outputs @ beta, theta @ outputs + svm.intercept_[0]
        gap = relative_gap(theta, beta, forms, scores, y, p, C)
        if gap <= tol:
            return theta, beta, svm.intercept_[0]
        margin, loss = theta @ forms, C * np.maximum(0, 1 - y * scores).sum()
        if (margin + loss - beta @ y) / (margin / 2 + loss) > max(tol, gap) / 2:
            inner /= 4
        theta = (theta**2 * np.maximum(forms, 0)) ** (1 / (p + 1))
        theta /= np.linalg.norm(theta, p)
    return None

"""Probabilities from held-out scores, by Platt's sigmoid (1999)."""

import numpy as np

from mklkernels.arrays import Bools, Floats

_LEAST_SLOPE = 0.05  # a tag that could not be learned keeps its order, with nearly equal odds


def sigmoid(x: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -x)))


def fit_sigmoid(scores: Floats, positive: Bools) -> Floats:
    """Return (slope, offset), so that sigmoid(slope × score + offset) is a probability."""
    n_yes, n_no = positive.sum(), (~positive).sum()
    # Targets short of 0 and 1 keep a few well-parted examples from claiming certainty.
    targets = np.where(positive, (n_yes + 1) / (n_yes + 2), 1 / (n_no + 2))
    X = np.column_stack([scores, np.ones(len(scores))])
    line = np.array([0.0, np.log((n_yes + 1) / (n_no + 1))])
    flat = np.array([_LEAST_SLOPE, line[1] - _LEAST_SLOPE * scores.mean()])
    for _ in range(50):
        logits = X @ line
        p = sigmoid(logits)
        step = np.linalg.solve(X.T * (p * (1 - p)) @ X + 1e-9 * np.eye(2), X.T @ (targets - p))
        loss = log_losses(logits, targets).sum()
        while log_losses(X @ (line + step), targets).sum() > loss + 1e-9:
            step /= 2
        line = line + step
        if np.abs(step).max() < 1e-4:
            break
    return line if line[0] > _LEAST_SLOPE else flat


def log_losses(logits: Floats, targets: Floats | Bools) -> Floats:
    return np.asarray(np.logaddexp(0, logits) - targets * logits)

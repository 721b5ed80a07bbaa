"""Probabilities from held-out scores, by a sigmoid for each tag (Platt, 1999).

Two things go beyond Platt. The tags share a prior, so that one with few examples borrows from the
others. And where absence is only presumed to mean no, a picture that has a tag is taken to be
labelled with some chance c, the tag's coverage (Elkan and Noto, 2008):

    P(labelled | score) = c σ(slope × score + offset)

c shows as the level at which the share of labelled pictures stops rising with the score.
"""

from typing import NamedTuple

import numpy as np

from mklkernels.arrays import Bools, Floats
from mklvision.labels.answers import NO, YES
from mklvision.labels.dataset import Labels

_LEAST_SLOPE = 0.05  # a tag that could not be learned keeps its order, with nearly equal odds
_BINS = 400
_COVERAGES = np.geomspace(1, 0.02, 41)
_VAGUE = np.array([10.0, 10.0])  # spreads of the slope and the offset that all tags share
_NEAR = np.array([1.5, 1.0])  # and of one tag's around those
_BELOW, _ABOVE = 0.15, 0.5  # spreads of a tag's log coverage around the common one


class Calibration(NamedTuple):
    sigmoids: Floats
    """Slopes and offsets, shape (2, n_tags)."""
    coverage: Floats
    loss: float
    """The log loss of the labels, per example of each tag."""

    def logits(self, scores: Floats) -> Floats:
        return np.asarray(scores * self.sigmoids[0] + self.sigmoids[1])


def sigmoid(x: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -x)))


def calibrate(scores: Floats, labels: Labels, doubtful: Bools | None = None) -> Calibration:
    """Fit all tags. `doubtful` marks each no that may be a yes that nobody wrote down."""
    doubtful = np.zeros(labels.shape, bool) if doubtful is None else doubtful
    tags = [_Counts.of(*columns) for columns in zip(scores.T, labels.T, doubtful.T, strict=True)]
    coverage = _coverage(tags) if doubtful.any() else np.ones(len(tags))
    everything = _Counts(*map(np.concatenate, zip(*tags, strict=True)))
    each = np.repeat(coverage, [len(tag.scores) for tag in tags])
    common = everything.fit(each[None], np.zeros(2), _VAGUE)[0][0]
    fits = [tag.fit(np.array([[c]]), common, _NEAR) for tag, c in zip(tags, coverage, strict=True)]
    sigmoids = np.array([line[0] for line, _ in fits]).T
    sigmoids[0] = np.maximum(sigmoids[0], _LEAST_SLOPE)
    losses = [loss[0] / max(tag.yes.sum(), 1) for tag, (_, loss) in zip(tags, fits, strict=True)]
    return Calibration(sigmoids, coverage, float(np.sum(losses)))


def fit_logistic(
    X: Floats, yes: Bools, centre: Floats, spread: Floats, offset: Floats | float = 0.0
) -> Floats:
    """Return the likeliest factors for the columns of X, under a normal prior on each.

    The logits are `offset` + X @ factors. A factor with a `spread` of 0 stays at its `centre`.
    """
    Z, base, x = X * spread, X @ centre + offset, np.zeros(len(centre))

    def loss(x: Floats) -> float:
        return float(np.logaddexp(0, np.where(yes, -1, 1) * (base + Z @ x)).sum() + x @ x / 2)

    for _ in range(50):  # Newton's method
        p, before = sigmoid(base + Z @ x), loss(x)
        step = np.linalg.solve((Z.T * p * (1 - p)) @ Z + np.eye(len(x)), (yes - p) @ Z - x)
        while (after := loss(x + step)) > before + 1e-9:
            step /= 2
        x += step
        if before - after < 1e-6:
            break
    return centre + spread * x


def beliefs(probabilities: Floats, labels: Labels, doubtful: Bools, coverage: Floats) -> Floats:
    """Return the chance that each training picture has each tag, given its label too."""
    unlabelled = probabilities * (1 - coverage) / np.maximum(1 - coverage * probabilities, 1e-12)
    return np.where(doubtful, unlabelled, labels == YES)


def _coverage(tags: list[_Counts]) -> Floats:
    """Return each tag's coverage. Too low a one would take errors for missing labels.

    So where the scores leave it open it is 1, and a tag may hardly fall below the others: a tag
    whose pictures merely look like unlabelled ones would show the same plateau.
    """
    losses = np.array([tag.fit(_COVERAGES[:, None], np.zeros(2), _VAGUE)[1] for tag in tags])
    plausible = losses <= losses.min(axis=1, keepdims=True) + 1
    highest = np.sort(_COVERAGES[plausible.argmax(axis=1)])[len(tags) // 2]
    if highest == 1:
        common = 1.0
    else:
        near = (highest >= _COVERAGES) & (0.7 * highest <= _COVERAGES)
        common = _COVERAGES[near][losses.sum(axis=0)[near].argmin()]
    apart = np.log(_COVERAGES / common)
    losses += (apart / np.where(apart < 0, _BELOW, _ABOVE)) ** 2 / 2
    return np.asarray(_COVERAGES[losses.argmin(axis=1)])


class _Counts(NamedTuple):
    """One tag's labels in narrow bins of score, so that fitting costs the same at any size."""

    scores: Floats
    yes: Floats
    no: Floats
    doubtful: Floats

    @classmethod
    def of(cls, scores: Floats, labels: Labels, doubtful: Bools) -> _Counts:
        places = ((scores - scores.min()) * (_BINS / (np.ptp(scores) or 1))).astype(np.int64)
        sizes = np.bincount(places)
        kinds = scores, labels == YES, (labels == NO) & ~doubtful, doubtful
        sums, *counts = (np.bincount(places, kind)[sizes > 0].astype(float) for kind in kinds)
        return cls(sums / sizes[sizes > 0], *counts)

    def fit(self, c: Floats, centre: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """Return the likeliest (slope, offset) and its loss, for each row of coverages `c`."""
        X = np.column_stack([self.scores, np.ones(len(self.scores))])

        def loss(lines: Floats) -> Floats:
            logits = lines @ X.T
            miss = np.logaddexp(0, logits)  # -log(1 - σ)
            unlabelled = miss - np.logaddexp(0, logits + np.log(np.maximum(1 - c, 1e-300)))
            terms = self.yes * (miss - logits - np.log(c)) + self.no * miss
            prior = (((lines - centre) / spread) ** 2).sum(axis=1) / 2
            return np.asarray((terms + self.doubtful * unlabelled).sum(axis=1) + prior)

        lines = np.tile([1.0, -1.0], (len(c), 1))
        least = loss(lines)
        for _ in range(100):  # Fisher scoring
            p = sigmoid(lines @ X.T)
            rest = (1 - p) / np.maximum(1 - c * p, 1e-12)
            pull = self.yes * (1 - p) - self.no * p - self.doubtful * c * p * rest
            weights = p * (1 - p) * (self.no + (self.yes + self.doubtful) * c * rest)
            information = (X.T * weights[:, None]) @ X + np.diag(spread**-2)
            gradients = pull @ X - (lines - centre) / spread**2
            steps = np.linalg.solve(information, gradients[..., None])[..., 0]
            for _ in range(20):
                if not (worse := (losses := loss(lines + steps)) > least + 1e-9).any():
                    break
                steps[worse] /= 2
            lines, gain, least = lines + steps, (least - losses).max(), losses
            if gain < 1e-4:
                break
        return lines, least

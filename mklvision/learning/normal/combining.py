"""Learning the patch views' weights: Lp-norm MKL on cells of defects against cells of good parts.

Each view has a linear kernel on its patches, and one on their distance from the memory bank. A
picture's score is its highest cell, so the good cells that count are those that score highest.
They are found in rounds (hard negative mining), and so are a defect's clearest cells.

MKL sees only the kinds of defect that it is shown, and so underrates the distances, which respond
to any kind. Their plain sum is added to what it learns.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from mklkernels import Features, solve
from mklkernels.arrays import Floats, Ints
from mklvision.base.settings import NormalSettings
from mklvision.model.anomaly import summed

_ROUNDS = 3
_ANY, _HARD, _HARDEST = 3, 5, 30  # good cells of a picture in a round; the hard are of the hardest
_CLEAREST, _OTHERS = 4, 2  # cells of a defect
_INSIDE = 0.6  # of a mask's peak
_MARGIN = np.ones((5, 5), np.uint8)  # cells this near to a defect are not taken as good
_WHITENING = 0.25
_PLAIN = 0.5  # the added distances vary this much among good pictures, if the learned map does by 1


class Example(NamedTuple):
    features: list[Floats]
    """For each view, `PatchScorer.features` with a bank that lacks this picture."""
    defects: Sequence[Floats]
    """How much of each fine cell each defect covers."""
    is_located: bool = True
    """False for a defect that may be anywhere."""
    weight: float = 1.0
    """That of its defects."""

    def map(self, coefficients: Sequence[Floats]) -> Floats:
        pairs = zip(self.features, coefficients, strict=True)
        return summed([features @ each for features, each in pairs])


class Combination(NamedTuple):
    coefficients: list[Floats]
    """For each view, a factor for each column of its features."""
    weights: Floats
    """For each view, MKL's weights of its patches and of its distance."""

    @classmethod
    def mean(cls, several: Sequence[Combination]) -> Combination:
        coefficients, weights = zip(*several, strict=True)
        by_view = zip(*coefficients, strict=True)
        return cls([np.mean(each, axis=0) for each in by_view], np.mean(weights, axis=0))


def combine_views(examples: Sequence[Example], settings: NormalSettings, seed: int) -> Combination:
    """Learn the map. The last view has no distance."""
    rng, widths = np.random.default_rng(seed), [f.shape[2] for f in examples[0].features]
    ends = np.cumsum(widths)
    distances = ends[:-1] - 1
    kernels = [n for width in widths for n in (width - 1, 1)][:-1]
    centre, scale = _standardising(examples, kernels, rng)
    factors = np.zeros(ends[-1], np.float32)
    factors[distances] = scale[distances]
    good: list[Floats] = []
    for turn in range(_ROUNDS):
        defective, costs = [], []
        for example in examples:
            values = example.map(np.split(factors, ends[:-1])).ravel()
            good.append(_rows(example, _good_cells(example, values, rng)))
            cells = _defective_cells(example, values, turn, rng)
            defective.append(_rows(example, cells))
            costs += [example.weight * (turn + 1)] * len(cells)  # as the good cells add up
        X = (np.vstack([*defective, *good])[:, :-1] - centre) * scale
        y, weights = np.full(len(X), -1), np.ones(len(X))
        y[: len(costs)], weights[: len(costs)] = 1, costs
        found = solve(
            Features.from_matrix(X, kernels), y, settings.p, settings.C, 0.02, sample_weight=weights
        )
        factors[:-1] = np.repeat(found.weights, kernels) * (found.coef @ X) * scale
        factors[distances] = np.maximum(factors[distances], 0)  # what is new is never better
    plain = np.isin(np.arange(len(factors)), distances).astype(np.float32)
    learned, distant = (_spread(examples, np.split(each, ends[:-1])) for each in (factors, plain))
    factors += _PLAIN * (learned + 0.05) / (distant + 0.01) * plain
    return Combination(np.split(factors, ends[:-1]), np.append(found.weights, 0).reshape(-1, 2))


def _spread(examples: Sequence[Example], coefficients: Sequence[Floats]) -> float:
    """Return the standard deviation of a map's peak among the good pictures."""
    peaks = [example.map(coefficients).max() for example in examples if not example.defects]
    return float(np.std(peaks)) if peaks else 0.0


def _standardising(
    examples: Sequence[Example], kernels: list[int], rng: Generator
) -> tuple[Floats, Floats]:
    """Return a centre and a scale that whiten partly, and give each kernel a variance of 1."""
    rows = np.vstack(
        [_rows(e, rng.integers(e.features[-1][..., 0].size, size=32)) for e in examples]
    )[:, :-1]
    scales = []
    for variances in np.split(rows.var(axis=0) + 1e-8, np.cumsum(kernels)[:-1]):
        scale = (variances + 1e-3 * variances.mean()) ** -_WHITENING
        scales.append(scale / np.sqrt(variances @ scale**2))
    return rows.mean(axis=0), np.concatenate(scales)


def _good_cells(example: Example, values: Floats, rng: Generator) -> Ints:
    cells = np.arange(len(values))
    if example.defects:
        near = cv2.dilate((np.max(example.defects, axis=0) > 0.02).astype(np.uint8), _MARGIN)
        cells = np.flatnonzero(near == 0)
    if len(cells) <= _HARDEST:
        return cells[:0]
    # Without noise, the hardest would all be neighbours.
    noisy = values[cells] + rng.normal(0, 0.15 * values.std(), len(cells))
    hardest = cells[np.argpartition(-noisy, _HARDEST)[:_HARDEST]]
    return np.concatenate([rng.choice(cells, _ANY), rng.choice(hardest, _HARD)])


def _defective_cells(example: Example, values: Floats, turn: int, rng: Generator) -> Ints:
    chosen = [np.zeros(0, np.int64)]
    for cover in example.defects:
        inside = np.flatnonzero(cover >= _INSIDE * cover.max())
        if turn or not example.is_located:
            chosen.append(np.resize(inside[np.argsort(-values[inside])[:_CLEAREST]], _CLEAREST))
        if example.is_located:
            chosen.append(rng.choice(inside, _OTHERS if turn else _OTHERS + _CLEAREST))
    return np.concatenate(chosen)


def _rows(example: Example, cells: Ints) -> Floats:
    """Return all views' features at some fine cells, interpolated as `summed` does."""
    shape, parts = example.features[-1].shape[:2], []
    places = (np.array(np.unravel_index(cells, shape)).T + 0.5) / shape
    for grid in example.features:
        last = np.array(grid.shape[:2]) - 1
        at = np.clip(places * grid.shape[:2] - 0.5, 0, last)
        (top, left), (down, across) = at.astype(int).T, (at % 1).T[..., None]
        bottom, right = np.minimum(top + 1, last[0]), np.minimum(left + 1, last[1])
        upper, lower = (
            grid[row, left] * (1 - across) + grid[row, right] * across for row in (top, bottom)
        )
        parts.append(upper * (1 - down) + lower * down)
    return np.hstack(parts, dtype=np.float32)

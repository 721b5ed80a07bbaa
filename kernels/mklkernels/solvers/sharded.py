"""The linear-time solver for rows that stay on several workers. Its problem is `linear.py`'s.

Coordinate steps, one shard after another, crawl: each shard undoes what the others did along the
directions that all rows share. So all rows answer one model w at once. With the gain's quadratic
model around the last β, given some curvature where it has none (a proximal step), each row's best
β(w) has a closed form. Newton's method, by conjugate gradients, then solves w = Θ Φᵀβ(w). Its steps
do not depend on how the rows are dealt, and no message of a round is longer than w.

Vectors have the bias as their last entry, for which every row has the feature 1.
"""

from typing import Any

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklkernels.compiled import compiled_sums
from mklkernels.losses import Loss
from mklkernels.parallel import stop_if_abandoned
from mklkernels.solvers.features import Features
from mklkernels.solvers.inner import Fit, InnerSolver

_NEWTON_STEPS, _GRADIENT_STEPS = 40, 100
_FORCING = 0.1
_LENGTHS = np.array([0, *np.geomspace(4.0**-6, 1, 7)])


class ShardedSolver(InnerSolver):
    """Holds no β: its `K_beta` is the sum of Φᵀβ over all shards."""

    def __init__(self, features: Features) -> None:
        super().__init__(0, np.zeros(len(features.owners) + 1), features.sizes, features.constant)
        self._features, self._w = features, np.zeros(len(self.K_beta))
        self._parts = [shard.open(Rows) for shard in features.shards]

    def start(self, loss: Loss, factor: float = 1.0) -> None:
        self.loss, pairs = loss, zip(self._parts, self._features.shards, strict=True)
        answers = [part("start", loss.take(shard.rows), factor) for part, shard in pairs]
        self.K_beta = np.sum([answer() for answer in answers], axis=0)

    def improve(self, theta: Floats, tol: float) -> None:
        roots = np.sqrt(self._weights(theta))
        u = np.divide(self._w, roots, out=np.zeros(len(roots)), where=roots > 0)
        squares = roots**2 * np.append(self._features.column_squares, 1)
        softness = float(np.clip(10 * tol, 0.01 * self.loss.spread, 0.5 * self.loss.spread))

        def hessian(v: Floats) -> Floats:
            return np.asarray(v + roots * sum(self._ask("curvature_times", roots * v)))

        self._ask("score", roots * u)
        answers = self._ask("centre", softness)
        for _ in range(_NEWTON_STEPS):
            self.K_beta, stiffness, held = self._joined(answers)
            g = u - roots * self.K_beta
            # The model that β implies differs from w by g. This is about what that does to a score.
            error = np.sqrt(g @ hessian(g) / stiffness if stiffness else g @ g * squares.sum())
            if max(float(error), held) <= tol / 2:
                break
            if error < held:
                answers = self._ask("centre", softness)
                continue
            d = _conjugate_gradients(hessian, -g, 1 + stiffness * squares)
            slopes = u @ d + _LENGTHS * (d @ d) - sum(self._ask("aim", roots * d))
            length = float(np.interp(0, np.maximum.accumulate(slopes), _LENGTHS))
            u, answers = u + length * d, self._ask("advance", length)
        self.K_beta, self._w = self._joined(answers)[0], roots * u

    def quadratic_forms(self) -> Floats:
        return self._features.sum_by_kernel(self.K_beta[:-1] ** 2)

    def assess(self, theta: Floats) -> Fit:
        bias, quadratic_forms = float(self.K_beta[-1]), self.quadratic_forms()
        cost, gain = np.sum(self._ask("assess", self._weights(theta) * self.K_beta), axis=0)
        primal = (float(theta @ quadratic_forms) + bias**2) / 2 + cost
        return Fit(theta, self.beta, bias, np.zeros(0), quadratic_forms, gain - bias**2 / 2, primal)

    def gather(self) -> tuple[Floats, Floats]:
        """Return β and the scores of all rows, as they were last assessed."""
        beta, scores = np.empty((2, self._features.shape[1]))
        for shard, state in zip(self._features.shards, self._ask("state"), strict=True):
            beta[shard.rows], scores[shard.rows] = state
        return beta, scores

    def _weights(self, theta: Floats) -> Floats:
        return np.append(self._features.column_weights(theta), 1)

    def _ask(self, method: str, *arguments: object) -> list[Any]:
        stop_if_abandoned()
        return [answer() for answer in [part(method, *arguments) for part in self._parts]]

    @staticmethod
    def _joined(answers: list[Any]) -> tuple[Floats, float, float]:
        K_beta, stiffness, held = zip(*answers, strict=True)
        return np.sum(K_beta, axis=0), sum(stiffness), max(held)


def _conjugate_gradients(times: Any, b: Floats, diagonal: Floats) -> Floats:
    from scipy.sparse.linalg import LinearOperator, cg

    scale = diagonal**-0.5
    H = LinearOperator((len(b), len(b)), lambda v: scale * times(scale * v), dtype=float)
    return np.asarray(scale * cg(H, scale * b, rtol=_FORCING, maxiter=_GRADIENT_STEPS)[0])


class Rows:
    """One shard's side of one problem. All that grows with the number of rows stays here."""

    def __init__(self, features: Features) -> None:
        self._features, self._images = features, np.zeros(len(features.owners))
        self._beta: Floats = np.zeros(features.shape[1])

    def start(self, loss: Loss, factor: float) -> Floats:
        self._loss = loss
        return self._move(loss.feasible(factor * self._beta))

    def score(self, w: Floats) -> None:
        self._scores = self._times(w)

    def centre(self, softness: float) -> tuple[Floats, float, float]:
        """Expand the gain at the present β. A slope of `softness` moves a β by its C at most."""
        self._centre, self._model = self._beta, self._loss.around(self._beta, self._scores)
        least = softness / np.where(self._loss.C > 0, self._loss.C, 1)
        self._curvature = np.maximum(self._model.curvature, least)
        return self._answer()

    def aim(self, direction: Floats) -> Floats:
        """Return β · the change of the scores, at each of the lengths along a direction."""
        self._change = self._times(direction)
        return np.array(
            [self._best(self._scores + t * self._change) @ self._change for t in _LENGTHS]
        )

    def advance(self, length: float) -> tuple[Floats, float, float]:
        self._scores += length * self._change
        return self._answer()

    def curvature_times(self, v: Floats) -> Floats:
        features, out = self._features, np.zeros(len(v))
        _add_curvature(features.dense, features.counted, self._free, self._curvature, v, out)
        return out

    def assess(self, w: Floats) -> tuple[float, float]:
        self._assessed = self._times(w)
        return self._loss.cost(self._assessed, w[-1]), self._loss.gain(self._beta)

    def state(self) -> tuple[Floats, Floats]:
        return self._beta, self._assessed

    def _best(self, scores: Floats) -> Floats:
        aim = self._centre + (self._model.slope - scores) / self._curvature
        aim = np.sign(aim) * np.maximum(np.abs(aim) - self._loss.epsilon / self._curvature, 0)
        return np.asarray(np.clip(aim, self._model.lower, self._model.upper))

    def _answer(self) -> tuple[Floats, float, float]:
        """Return the sums, how fast all β follow the scores, and how far a slope is from true."""
        beta, model = self._best(self._scores), self._model
        self._free = np.flatnonzero((model.lower < beta) & (beta < model.upper) & (beta != 0))
        modelled = model.slope - self._curvature * (beta - self._centre)
        held = np.abs(self._loss.around(beta, self._scores).slope - modelled).max()
        return self._move(beta), float((1 / self._curvature[self._free]).sum()), float(held)

    def _move(self, beta: Floats) -> Floats:
        self._features.add_rows(beta - self._beta, self._images)
        self._beta = beta
        return np.append(self._images, beta.sum())

    def _times(self, w: Floats) -> Floats:
        return np.asarray(self._features.times(w[:-1]) + w[-1])


@compiled_sums
def _add_curvature(
    dense: Floats, counted: Ints, rows: Ints, curvature: Floats, v: Floats, out: Floats
) -> None:
    """Add x (x · v) / curvature for each of the rows, which is read from memory only once."""
    width = dense.shape[1]
    for i in rows:
        x, columns, total = dense[i], counted[i], v[-1]
        for k in range(width):
            total += x[k] * v[k]
        for k in range(len(columns)):
            total += v[width + columns[k]]
        total /= curvature[i]
        for k in range(width):
            out[k] += total * x[k]
        for k in range(len(columns)):
            out[width + columns[k]] += total
        out[-1] += total

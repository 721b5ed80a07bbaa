"""The linear-time machine: dual coordinate descent (Hsieh et al., ICML 2008) on explicit features.

One β moves at a time, so Σβ cannot be held at zero. As in LIBLINEAR the bias is regularised
instead: the primal gains ½b², the dual loses ½(Σβ)², and the gap is that problem's.

The rows are in one block here, or in a block on each shard. The model visits the blocks in turn, so
the steps are those of one machine, and a round exchanges nothing longer than the model.
"""

import numpy as np

from mklkernels.arrays import Floats
from mklkernels.losses import Loss
from mklkernels.solvers.block import Block
from mklkernels.solvers.features import Features
from mklkernels.solvers.machine import Fit, Machine

_PASSES = 30
_LARGEST_BLOCK = 400


class LinearMachine(Machine):
    def __init__(self, features: Features) -> None:
        self.sizes, self.constant, self._features = features.sizes, features.constant, features
        self._blocks: list[Block] = [s.open(Block) for s in features.shards] or [Block(features)]
        self._rows = [shard.rows for shard in features.shards] or [slice(None)]
        self._sums = np.zeros((len(self._blocks), len(features.owners) + 1))
        self._rng = np.random.default_rng(0)

    def start(self, loss: Loss, factor: float = 1.0) -> None:
        if loss.total:
            raise ValueError("The linear solver cannot learn one class. Use 'alternating'.")
        self.loss = loss
        for b, (block, rows) in enumerate(zip(self._blocks, self._rows, strict=True)):
            self._sums[b] = block.take_on(loss.take(rows), factor)

    def improve(self, theta: Floats, tol: float) -> None:
        w, last = self._model(theta), None
        for _ in range(_PASSES):
            widest = 0.0
            for b in self._rng.permutation(len(self._blocks)):
                w, own = self._blocks[b].sweep(theta, w, last)
                widest = max(widest, own)
            if (last := widest) <= tol:
                break
        active = 0
        for b, block in enumerate(self._blocks):
            self._sums[b], count = block.end_round(widest)
            active = max(active, count)
        if widest > 3 * tol and active <= _LARGEST_BLOCK:
            for b, block in enumerate(self._blocks):
                self._sums[b] = block.solve_directly(theta, self._model(theta))

    def forms(self) -> Floats:
        return self._features.sum_by_kernel(self._sums.sum(axis=0)[:-1] ** 2)

    def assess(self, theta: Floats) -> Fit:
        w, forms = self._model(theta), self.forms()
        cost, gain = np.sum([block.assess(w) for block in self._blocks], axis=0).tolist()
        beta, scores = (np.zeros(0), np.zeros(0)) if self._features.shards else self.gather()
        bias = float(w[-1])
        primal = (float(theta @ forms) + bias**2) / 2 + cost
        return Fit(theta, beta, bias, scores, forms, gain - bias**2 / 2, primal)

    def gather(self) -> tuple[Floats, Floats]:
        """Return β and the scores of all rows."""
        beta, scores = np.empty((2, self._features.shape[1]))
        for block, rows in zip(self._blocks, self._rows, strict=True):
            beta[rows], scores[rows] = block.state()
        return beta, scores

    def _model(self, theta: Floats) -> Floats:
        weights = np.append(self._features.column_weights(theta), 1)
        return np.asarray(weights * self._sums.sum(axis=0))

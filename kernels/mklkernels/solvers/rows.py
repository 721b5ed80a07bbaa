"""The inner solver for kernels that are read by rows. `K_beta` has shape (n_kernels, n)."""

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklkernels.compiled import compiled_sums
from mklkernels.losses import Loss, Quadratic
from mklkernels.parallel import stop_if_abandoned
from mklkernels.solvers.inner import WORK_PER_CALL, Fit, InnerSolver
from mklkernels.solvers.interior import solve_box_qp
from mklkernels.solvers.smo import find_bias, kkt_violations, smo

_LARGEST_BLOCK = 1500


class RowSolver(InnerSolver):
    """Row i of kernel m is `Ks[m, places[i]]`. `Ks` is never copied."""

    def __init__(self, Ks: Floats, diagonals: Floats | None = None) -> None:
        n_kernels, n_rows, n = Ks.shape
        self.Ks, self.places = Ks, np.arange(n)
        self.diagonals = np.array(Ks.diagonal(0, 1, 2) if diagonals is None else diagonals, float)
        sizes = np.abs(self.diagonals).mean(axis=1)
        # In a kernel's feature space, these are the squared distances from the first sample.
        spreads = np.abs(self.diagonals + self.diagonals[:, :1] - 2 * Ks[:, 0]).max(axis=1)
        constant = spreads <= 4 * np.finfo(Ks.dtype).eps * sizes
        super().__init__(n, np.zeros((n_kernels, n)), sizes, constant)
        self._combined = np.empty((n_rows, n), np.float32)  # pages are taken only when written
        self._slots = np.zeros(n + 1, np.int64)
        self._combined_theta: Floats = np.zeros(n_kernels)
        self._bias = 0.0

    def start(self, loss: Loss, factor: float = 1.0) -> None:
        super().start(loss, factor)
        self._bias = 0.0

    def move(self, beta: Floats) -> None:
        self._add(np.flatnonzero(beta != self.beta), beta - self.beta)
        self.beta = beta

    def improve(self, theta: Floats, tol: float) -> None:
        self._step(theta, tol, *self._expand(theta))
        if (self._combined_theta != theta).any():
            model, g = self._expand(theta)
            if (
                kkt_violations(g, self.beta, model.lower, model.upper, self.loss.epsilon).max()
                > 6 * tol
            ):
                self._combine_for(theta)  # the old rows steered too roughly
                self._step(theta, tol, model, g)

    def quadratic_forms(self) -> Floats:
        return self.K_beta @ self.beta

    def assess(self, theta: Floats) -> Fit:
        self._expand(theta)
        scores, quadratic_forms = theta @ self.K_beta + self._bias, self.quadratic_forms()
        primal = float(theta @ quadratic_forms) / 2 + self.loss.cost(scores, self._bias)
        return Fit(
            theta, self.beta, self._bias, scores, quadratic_forms, self.loss.gain(self.beta), primal
        )

    def recent_block(self, samples: Ints) -> tuple[Ints, Floats]:
        """Return those samples whose rows are combined, and that combination among them."""
        touched = samples[self._slots[samples] >= 0]
        H = np.zeros((len(touched), len(touched)))
        _add_block(self._combined, 1.0, self._slots[touched], touched, H)
        return touched, H

    def _expand(self, theta: Floats) -> tuple[Quadratic, Floats]:
        """Update the bias. Return the loss's model at the present β, and the dual's gradient."""
        loss, outputs = self.loss, theta @ self.K_beta
        model = loss.around(self.beta, outputs + self._bias)
        gradient = model.slope - outputs
        self._bias = find_bias(
            gradient, self.beta, model.curvature, loss.lower, loss.upper, loss.epsilon
        )
        # Centred, the slopes that matter are near zero, where float32 is finest.
        return model, gradient - self._bias

    def _step(self, theta: Floats, tol: float, model: Quadratic, gradient: Floats) -> None:
        """Run SMO on the model, and fall back on a direct method if that crawls."""
        n = len(self.beta)
        self._choose_combination(theta, tol)
        g, beta = gradient.astype(np.float32), self.beta.copy()
        diagonal = (self._combined_theta @ self.diagonals + model.curvature).astype(np.float32)
        weights = self._combined_theta.astype(self.Ks.dtype)
        budget = 100 * n + 10_000
        steps = min(budget, WORK_PER_CALL // (n * (len(theta) + 4)) + 1)
        for _ in range(budget // steps):
            stop_if_abandoned()
            if smo(
                self.Ks, self.places, weights, diagonal, self._combined, self._slots, g,
                model.curvature, beta, model.lower, model.upper, self.loss.epsilon, tol, steps,
            ):  # fmt: skip
                self.move(beta)
                return
        self.move(beta)
        self._solve_hardest(theta, np.flatnonzero(model.lower < model.upper))

    def _solve_hardest(self, theta: Floats, movable: Ints) -> None:
        """Solve exactly for the β that are free or nearest to leaving their bounds."""
        (model, g), epsilon = self._expand(theta), self.loss.epsilon
        beta, lower, upper = self.beta.copy(), model.lower, model.upper
        violations = kkt_violations(g, beta, lower, upper, epsilon)[movable]
        chosen = np.sort(movable[np.argsort(-violations)[:_LARGEST_BLOCK]])
        H = np.diag(model.curvature[chosen])
        for m in np.flatnonzero(theta):
            _add_block(self.Ks[m], theta[m], self.places[chosen], chosen, H)
        beta[chosen] = solve_box_qp(
            H, g[chosen], beta[chosen], lower[chosen], upper[chosen], epsilon
        )
        self.move(beta)

    def _choose_combination(self, theta: Floats, tol: float) -> None:
        """Keep the combined rows of an earlier θ while they are close enough to steer by.

        That means within about the wanted precision. Steps still gain when the true kernel is less
        than twice the one that they assume.
        """
        old = self._combined_theta
        drift = np.abs(theta - old) @ self.sizes
        if (theta > 1.6 * old).any() or drift >= min(0.1, 2 * tol / self.loss.spread) * (
            theta @ self.sizes
        ):
            self._combine_for(theta)

    def _combine_for(self, theta: Floats) -> None:
        self._combined_theta = theta
        self._slots[:-1], self._slots[-1] = -1, 0

    def _add(self, samples: Ints, change: Floats) -> None:
        stride = 2 * WORK_PER_CALL // self.K_beta.size + 4
        for first in range(0, len(samples), stride):
            stop_if_abandoned()
            some = samples[first : first + stride]
            _add_rows(self.Ks, self.places[some], change[some], self.K_beta)


@compiled_sums
def _add_rows(Ks: Floats, rows: Ints, factors: Floats, K_beta: Floats) -> None:
    """Add Σ_r factors[r] Ks[m, rows[r]] to K_beta[m]."""
    whole = len(rows) // 4 * 4
    for m in range(len(Ks)):
        K, out = Ks[m], K_beta[m]
        for r in range(0, whole, 4):
            a, b, c, d = K[rows[r]], K[rows[r + 1]], K[rows[r + 2]], K[rows[r + 3]]
            f0, f1, f2, f3 = factors[r], factors[r + 1], factors[r + 2], factors[r + 3]
            for k in range(len(out)):
                out[k] += f0 * a[k] + f1 * b[k] + f2 * c[k] + f3 * d[k]
        for r in range(whole, len(rows)):
            a, f0 = K[rows[r]], factors[r]
            for k in range(len(out)):
                out[k] += f0 * a[k]


@compiled_sums
def _add_block(K: Floats, weight: float, rows: Ints, columns: Ints, H: Floats) -> None:
    for r in range(len(rows)):
        row, out = K[rows[r]], H[r]
        for c in range(len(columns)):
            out[c] += weight * row[np.uint64(columns[c])]

"""The primal problem handed to cvxpy: slow, and shares no algebra with the fast solvers.

With K_m = L_m L_mᵀ:

    minimise  ½ Σ ‖w_m‖² / θ_m + cost(Σ L_m w_m + b)   over  w, b, θ ≥ 0, ‖θ‖ ≤ 1

β is the multiplier of the constraint that defines the scores.
"""

import numpy as np

from mklkernels.arrays import Floats
from mklkernels.losses import Loss
from mklkernels.norms import Norm
from mklkernels.solvers.inner import Fit


def solve_primal(Ks: Floats, loss: Loss, norm: Norm, regularise_bias: bool = False) -> Fit:
    """Return the optimum, with cvxpy's own objective as its primal value."""
    try:
        import cvxpy as cp
    except ImportError as error:
        raise ImportError("The reference solver needs cvxpy. Run: pip install cvxpy") from error

    theta, bias, scores = cp.Variable(len(Ks), nonneg=True), cp.Variable(), cp.Variable(Ks.shape[1])
    outputs, margins = [], []
    for m, K in enumerate(Ks):
        values, vectors = np.linalg.eigh(K.astype(np.float64))
        rank = max(1, int((values > 1e-12 * values[-1]).sum()))
        w = cp.Variable(rank)
        outputs.append(vectors[:, -rank:] * np.sqrt(np.maximum(values[-rank:], 0)) @ w)
        margins.append(cp.quad_over_lin(w, theta[m]))
    if regularise_bias:
        margins.append(cp.square(bias))
    definition = scores == sum(outputs) + bias
    problem = cp.Problem(
        cp.Minimize(sum(margins) / 2 + loss.expression(cp, scores, bias)),
        [definition, norm.expression(cp, theta) <= 1],
    )
    try:
        problem.solve(solver=cp.CLARABEL, max_step_fraction=0.9)
    except cp.SolverError:  # it can stall where a weight tends to zero
        problem.solve(solver=cp.SCS, eps=1e-7)
    weights = np.maximum(theta.value, 0)
    beta = np.asarray(definition.dual_value)
    beta = np.clip(beta, loss.lower, loss.upper) if regularise_bias else loss.feasible(beta)
    return Fit(
        theta=weights / norm.value(weights),
        beta=beta,
        bias=float(bias.value),
        scores=np.asarray(scores.value),
        quadratic_forms=Ks @ beta @ beta,
        gain=float(loss.gain(beta) - regularise_bias * beta.sum() ** 2 / 2),
        primal=float(problem.solution.opt_val),
    )

"""Sequential minimal optimisation with second-order pair selection (Fan, Chen, Lin, JMLR 6, 2005).

It takes steps Δ from β on the problem

    maximise  g·Δ - ½ Δᵀ(K + diag(d))Δ - ε‖β + Δ‖₁   over  lower ≤ β + Δ ≤ upper, ΣΔ = 0

for K = Σ θ_m K_m. Rows of K are combined when first touched, and kept. Gradients and rows are
float32: the caller starts each call from an exact gradient, so rounding does not accumulate.
"""

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklkernels.compiled import compiled, compiled_sums

_BLOCKED = 1e30


@compiled
def _offsets(beta: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    """Return what to add to a gradient to get the slope upward, and the slope downward."""
    up = -_BLOCKED if beta >= upper else (-epsilon if beta >= 0 else epsilon)
    down = _BLOCKED if beta <= lower else (epsilon if beta <= 0 else -epsilon)
    return up, down


@compiled
def find_bias(
    gradient: Floats, beta: Floats, d: Floats, lower: Floats, upper: Floats, epsilon: float
) -> float:
    """Return the multiplier of ΣΔ = 0: the mean slope of the free β, or a midpoint without any.

    A β with a large curvature d hardly moves, and counts less.
    """
    total, count, floor, ceiling = 0.0, 0.0, -_BLOCKED, _BLOCKED
    for k in range(len(beta)):
        up, down = _offsets(beta[k], lower[k], upper[k], epsilon)
        floor, ceiling = max(floor, gradient[k] + up), min(ceiling, gradient[k] + down)
        if up == down:
            weight = 1 / d[k] if d[k] > 0 else 1.0
            total += weight * (gradient[k] + up)
            count += weight
    if count > 0:
        return total / count
    if floor < -_BLOCKED / 2:
        return ceiling
    return floor if ceiling > _BLOCKED / 2 else (floor + ceiling) / 2


@compiled
def kkt_violations(
    gradient: Floats, beta: Floats, lower: Floats, upper: Floats, epsilon: float
) -> Floats:
    """Return how strongly each β wants to move. It is negative for one that is held at a bound."""
    violations = np.empty(len(beta))
    for k in range(len(beta)):
        up, down = _offsets(beta[k], lower[k], upper[k], epsilon)
        violations[k] = max(gradient[k] + up, -gradient[k] - down)
    return violations


@compiled_sums
def _combine_row(Ks: Floats, theta: Floats, i: int, out: Floats) -> None:
    for k in range(len(out)):
        out[k] = 0
    used, count = np.empty(len(theta), np.int64), 0
    for m in range(len(theta)):  # flatnonzero would take half a second to compile
        used[count] = m
        count += theta[m] != 0
    whole = count // 4 * 4
    for m in range(0, whole, 4):  # four streams at a time keep the memory bus full
        t0, t1, t2, t3 = theta[used[m]], theta[used[m + 1]], theta[used[m + 2]], theta[used[m + 3]]
        a, b, c, d = Ks[used[m], i], Ks[used[m + 1], i], Ks[used[m + 2], i], Ks[used[m + 3], i]
        for k in range(len(out)):
            out[k] += t0 * a[k] + t1 * b[k] + t2 * c[k] + t3 * d[k]
    for m in range(whole, count):
        t0, a = theta[used[m]], Ks[used[m], i]
        for k in range(len(out)):
            out[k] += t0 * a[k]


@compiled
def _pack(value: np.float32, k: int, mask: np.int32) -> np.int32:
    """Put an index in a float's low bits. Positive floats sort as integers, which vectorises."""
    return np.int32(np.int32(np.float32(value).view(np.int32) & ~mask) | np.int32(k))


@compiled_sums
def _step_and_pick(
    g: Floats, up: Floats, row_i: Floats, row_j: Floats, step: np.float32, shift: np.float32,
    mask: np.int32,
) -> int:  # fmt: skip
    """Update the gradient for a step, and return the index with the steepest slope upward."""
    best = np.int32(-(2**31))
    for k in range(len(g)):
        g[k] -= step * (row_i[k] - row_j[k]) + shift
        best = max(best, _pack(g[k] + up[k], k, mask))
    return int(best & mask)


@compiled_sums
def _pick_partner(
    g: Floats, down: Floats, diagonal: Floats, row_i: Floats, slope_i: np.float32,
    diagonal_i: np.float32, flat: np.float32, mask: np.int32,
) -> tuple[int, float]:  # fmt: skip
    """Return the index whose step against i gains most, and the largest violation of optimality."""
    best, widest = np.int32(0), np.int32(0)
    for k in range(len(g)):
        violation = max(slope_i - (g[k] + down[k]), np.float32(0))
        curvature = max(diagonal_i + diagonal[k] - (row_i[k] + row_i[k]), flat)
        best = max(best, _pack(violation * violation / curvature, k, mask))
        widest = max(widest, np.float32(violation).view(np.int32))
    return int(best & mask), float(np.int32(widest).view(np.float32))


@compiled
def smo(
    Ks: Floats, places: Ints, theta: Floats, diagonal: Floats, rows: Floats, slots: Ints,
    g: Floats, d: Floats, beta: Floats, lower: Floats, upper: Floats, epsilon: float,
    tol: float, max_steps: int,
) -> bool:  # fmt: skip
    """Improve `beta` and its gradient `g` in place. Return whether it got within `tol`.

    Row i of kernel m is `Ks[m, places[i]]`; it must be there if β_i can move. Its combination is
    `rows[slots[i]]`, unless that slot is -1; the last of `slots` counts the rows in use.
    `diagonal` is that of K + diag(d).
    """
    n = len(beta)
    mask = np.int32((1 << int(np.ceil(np.log2(n + 1.0)))) - 1)
    up, down = np.empty(n, np.float32), np.empty(n, np.float32)
    top, flat = -_BLOCKED, 1e-30
    for k in range(n):
        up[k], down[k] = _offsets(beta[k], lower[k], upper[k], epsilon)
        top = max(top, g[k] + up[k])
        if lower[k] < upper[k]:
            flat = max(flat, 1e-12 * diagonal[k])
    if top < -_BLOCKED / 2:
        return True
    # The gradient is kept shifted so that some slope upward is just positive, as `_pack` needs.
    i = _step_and_pick(g, up, down, down, np.float32(0), np.float32(top - tol), mask)
    j = -1
    for _ in range(max_steps):
        if beta[i] >= upper[i]:  # rounding has swallowed every slope upward
            return True
        for side in range(2):
            k = j if side else i
            if slots[k] < 0:
                slots[k] = slots[n]
                slots[n] += 1
                _combine_row(Ks, theta, places[k], rows[slots[k]])
            if side == 0:
                j, violation = _pick_partner(
                    g, down, diagonal, rows[slots[i]], g[i] + up[i], diagonal[i],
                    np.float32(flat), mask,
                )  # fmt: skip
                if not (violation > tol and g[i] + up[i] > g[j] + down[j]):
                    return True
        row_i, row_j = rows[slots[i]], rows[slots[j]]
        curvature = max(np.float64(diagonal[i]) + diagonal[j] - 2.0 * row_i[j], flat)
        # With ε, the slope changes at zero, so a step ends there.
        limit_i = 0.0 if epsilon > 0 and beta[i] < 0 else upper[i]
        limit_j = 0.0 if epsilon > 0 and beta[j] > 0 else lower[j]
        room_i, room_j = limit_i - beta[i], beta[j] - limit_j
        step = min(((g[i] + up[i]) - (g[j] + down[j])) / curvature, room_i, room_j)
        beta[i] = limit_i if step == room_i else beta[i] + step
        beta[j] = limit_j if step == room_j else beta[j] - step
        for k in (i, j):
            up[k], down[k] = _offsets(beta[k], lower[k], upper[k], epsilon)
        g[i] -= step * d[i]
        g[j] += step * d[j]
        shift = g[j] + up[j] - step * (np.float64(row_i[j]) - row_j[j]) - tol
        i = _step_and_pick(g, up, row_i, row_j, np.float32(step), np.float32(shift), mask)
    return False

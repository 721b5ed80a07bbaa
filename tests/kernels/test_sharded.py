"""The sharded solver, with its shards in this process. tests/vision/test_cluster.py uses Ray."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from mklkernels import Features, PositionKmers, solve


class Here:
    def __init__(self, features, rows):
        self.rows, self.calls = rows, 0
        self._features = features.take(np.arange(features.shape[1])[rows])

    def open(self, make):
        own = make(self._features)

        def send(method, *arguments):
            self.calls += 1
            return partial(getattr(own, method), *arguments)

        return send


def dealt(features, count):
    return replace(features, shards=[Here(features, slice(k, None, count)) for k in range(count)])


def problem(n):
    rng, y = np.random.default_rng(0), np.where(np.arange(n) < n // 5, 1.0, -1.0)
    blocks = [(rng.normal(size=(n, 6)) + m * 0.3 * y[:, None] + 1) / 3 for m in range(3)]
    kernel = PositionKmers(ks=(1,))
    codes = kernel.encode(["".join(row) for row in rng.choice(list("ACGTN"), (n, 3))])
    return Features.of([*blocks, kernel.fit_sample(codes, None).features(codes)]), y


@pytest.mark.parametrize(
    "loss", ["hinge", "squared_hinge", "logistic", "squared", "epsilon_insensitive"]
)
@pytest.mark.parametrize(("p", "C"), [(1, 1), (4 / 3, 30), (np.inf, 0.05)])
def test_it_reaches_the_optimum(loss, p, C):
    features, y = problem(60)
    weights = (np.arange(60) % 3 != 1) * (1 + np.arange(60) % 2)  # one shard has no weight at all
    options = {"p": p, "C": C, "loss": loss, "sample_weight": weights}
    solution = solve(dealt(features, 3), y, tol=1e-4, **options)
    oracle = solve(features, y, solver="cvxpy", **options)
    assert solution.gap <= 1e-4 and solution.objective == pytest.approx(oracle.objective, rel=2e-4)
    K = np.tensordot(solution.weights, features.matrices(), 1)
    np.testing.assert_allclose(K @ solution.coef + solution.bias, solution.scores, atol=1e-4)


def test_the_messages_depend_on_neither_shards_nor_rows():
    calls = []
    for n, count in (2000, 2), (2000, 16), (20_000, 2):
        features, y = problem(n)
        held = dealt(features, count)
        assert solve(held, y, loss="squared_hinge").gap <= 1e-3
        calls.append(held.shards[0].calls)
    assert max(calls) < 2.5 * min(calls)

"""Run by test_cluster.py on the head of its cluster."""

import os
import sys

import numpy as np
import ray
from sklearn.datasets import load_iris

from mklkernels import Features, MKLClassifier, solve
from mklkernels.parallel import count_threads
from mklkernels.solvers.placing import placed
from mklkernels.workers import spread
from mklvision import on_ray
from mklvision.cluster.shards import HeldRows

X, y = load_iris(return_X_y=True)
rng = np.random.default_rng(0)
labels = np.repeat([1, -1], 1500)  # sorted
blocks = [rng.normal(size=(3000, 40)) / 6 + m * 0.03 * labels[:, None] for m in range(3)]
features, large = Features.of(blocks), np.zeros(2**18)
here, alone = MKLClassifier().fit(X, y), solve(features, labels, tol=1e-4)
os.environ["MKLVISION_WORKER_GB"] = "0.0015"
with on_ray(sys.argv[1]):
    np.testing.assert_allclose(
        MKLClassifier().fit(X, y).predict_proba(X), here.predict_proba(X), atol=1e-3
    )
    assert set(
        spread(lambda _: (count_threads(None), ray.util.get_node_ip_address()), range(4))
    ) == {(1, "10.77.0.2")}
    for value in (1, 2):  # an array that was sent before has changed
        large[5] = value
        assert list(spread(lambda i: large[i], [5])) == [value]
    try:
        MKLClassifier([("own", lambda A, B: np.ones(3), None)]).fit(X, y)
    except ValueError as error:
        print(error)
    sharded, wait, calls = placed(features), HeldRows.wait, []

    def failing(shard, actor, answer):
        calls.append(1)
        if len(calls) == 40:
            ray.kill(actor)
        return wait(shard, actor, answer)

    HeldRows.wait, actors = failing, [shard._actor for shard in sharded.shards]
    solution = solve(sharded, labels, tol=1e-4)
    assert len(actors) == 2 and actors != [shard._actor for shard in sharded.shards]
    assert solution.gap <= 1e-4 and abs(solution.objective / alone.objective - 1) < 2e-4
    w = features.weight_vector(solution.weights, solution.coef)
    np.testing.assert_allclose(features.times(w) + solution.bias, solution.scores, atol=1e-6)

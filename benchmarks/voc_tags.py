"""VOC's 20 tags in one call against the SVC loop tag by tag, on one thread, at p = 4/3."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np

from common import arguments, seconds
from mklkernels import solve
from svc_loop import exact_gap, svc_loop

with np.load(arguments(__doc__, export="from `mklvision benchmark voc --export`").export) as saved:
    Ks, Y = saved["train_kernels"], saved["train_labels"]
p, C = 4 / 3, 2 * len(Ks) ** -0.25
solution = solve(Ks, Y, p, C)
ours = seconds(lambda: solve(Ks, Y, p, C, check_input=False, n_jobs=1))
theirs = 0.0
for y, *ours_for_tag in zip(Y.T, solution.weights, solution.coef, solution.bias, strict=True):
    assert exact_gap(Ks, y, p, C, *ours_for_tag) <= 1.001e-3
    known = np.flatnonzero(y)
    part, found = (
        np.ascontiguousarray(Ks[:, known][:, :, known]),
        [],
    )  # not counted against the peer
    theirs += seconds(lambda: found.append(svc_loop(part, y[known], p, C, 1e-3, 600)))
    assert exact_gap(part, y[known], p, C, *found[0]) <= 1.01e-3
print(f"{len(Ks)} kernels: {ours:.2f} s against {theirs:.1f} s, {theirs / ours:.1f}x")

"""`solve` against the SVC loop, on one thread, to a gap of 1e-3, with C = 2 M^(1/p - 1).

"Reads" is our time over that of one float32 matrix-vector product with the support vectors' rows.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import argparse
import time
from itertools import product

import numpy as np

from common import seconds
from mklkernels import solve
from problems import splice, synthetic
from svc_loop import exact_gap, svc_loop

POWERS, TOL = (1, 1.125, 4 / 3, 2, 4), 1e-3

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("fasta", help="C_elegans_acc_100000.fasta.bz2")
parser.add_argument("--sizes", type=int, nargs="+", default=[500, 2500, 10_000])
parser.add_argument("--gigabytes", type=float, default=8, help="skip larger stacks of kernels")
parser.add_argument(
    "--patience", type=float, default=60, help="seconds after which the peer is stopped"
)
given = parser.parse_args()

for p in POWERS:
    solve(*synthetic(50, 4), p)  # loads the compiled code
ratios, reads = [], []
makers = {"splice": splice(given.fasta), "synthetic": synthetic}
for n, M, kind in product(given.sizes, (4, 16, 100), makers):
    if 4 * M * n * n > given.gigabytes * 1e9:
        continue
    Ks, y = makers[kind](n, M)
    cells = []
    for p in POWERS:
        C, repeats = 2 * M ** (1 / p - 1), 3 if n < 1000 else 1
        found = []
        ours = seconds(lambda: found.append(solve(Ks, y, p, C, TOL, check_input=False)), repeats)
        solution = found[-1]
        assert exact_gap(Ks, y, p, C, solution.weights, solution.coef, solution.bias) <= TOL * 1.001
        n_support, ones = np.count_nonzero(solution.coef), np.ones(n, np.float32)
        reads.append(ours / seconds(lambda: [K[:n_support] @ ones for K in Ks], 2))
        start = time.perf_counter()
        peer = svc_loop(Ks, y, p, C, TOL, given.patience)
        theirs = time.perf_counter() - start
        if peer is None or exact_gap(Ks, y, p, C, *peer) > TOL * 1.01:
            cells.append(f"{ours:7.3f} s >{theirs / ours:4.0f}x")
            continue
        if theirs < 0.3:
            theirs = min(theirs, seconds(lambda: svc_loop(Ks, y, p, C, TOL, given.patience), 2))
        ratios.append(theirs / ours)
        cells.append(f"{ours:7.3f} s {ratios[-1]:5.1f}x")
    print(
        f"{kind:9} n={n:<5} M={M:<3}",
        *cells,
        f"reads {np.median(reads[-5:]):.0f}",
        sep=" | ",
        flush=True,
    )
    Ks = None  # before the next stack is made
mean = np.exp(np.log(ratios).mean())
print(f"Columns are p = {POWERS}. With >, the peer was stopped, and the case is left out below.")
print(f"{len(ratios)} cases: geometric mean {mean:.1f}x, least {min(ratios):.1f}x")
print(f"median reads {np.median(reads):.1f}")

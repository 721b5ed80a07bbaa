"""Our algorithms, cvxpy and MKLpy's EasyMKL side by side, in seconds on one thread.

EasyMKL solves another, easier problem: one quadratic program, with no p. It is timed if installed.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import importlib.util

import numpy as np

from common import arguments, seconds
from mklkernels import solve
from problems import splice

ALGORITHMS = ("alternating", "newton", "level")


def easy_mkl(Ks, y):
    import torch
    from MKLpy.algorithms import EasyMKL

    kernels = [torch.tensor(K, dtype=torch.float64) for K in Ks]
    return seconds(lambda: EasyMKL(lam=0.1).fit(kernels, torch.tensor(y)))


make = splice(arguments(__doc__, fasta="C_elegans_acc_100000.fasta.bz2").fasta)
for solver in (*ALGORITHMS, "cvxpy"):
    solve(*make(40, 4), solver=solver)
for n, M in ((500, 4), (500, 16), (500, 100), (2500, 16)):
    Ks, y = make(n, M)
    for p, tol in ((1, 1e-3), (1, 1e-5), (4 / 3, 1e-3)):
        C = 2 * M ** (1 / p - 1)
        times = {
            s: seconds(lambda: solve(Ks, y, p, C, tol, s, False))
            for s in ALGORITHMS
            if M < 100 or tol > 1e-4 or s != "level"
        }
        if p > 1 and n * M <= 2000:
            times["cvxpy"] = seconds(lambda: solve(Ks, y, p, C, tol, "cvxpy"))
        if p > 1 and importlib.util.find_spec("MKLpy"):
            times["EasyMKL"] = easy_mkl(Ks, np.asarray(y))
        print(
            f"n={n} M={M} p={p:.2f} tol={tol:g}:",
            *(f"{s} {t:.3f}" for s, t in times.items()),
            flush=True,
        )

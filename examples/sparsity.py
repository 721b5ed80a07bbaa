"""The best p moves from 1 to ∞ as more of the kernels carry information.

python examples/sparsity.py [sparsity.png]
"""

import sys

import numpy as np
from matplotlib.figure import Figure

from mklkernels import solve_path
from toy_data import draw

N_KERNELS, N, REPEATS = 200, 60, 10
POWERS, COSTS, INFORMATIVE = (np.inf, 4, 2, 4 / 3, 1), (0.05, 0.2, 1, 5), (1, 4, 10, 30, 80, 200)

rng, errors = np.random.default_rng(0), np.zeros((len(INFORMATIVE), len(POWERS)))
for row, n_informative in zip(errors, INFORMATIVE, strict=True):
    for _ in range(REPEATS):
        (X, y), tuning, test = (draw(n, N_KERNELS, n_informative, rng) for n in (N, 1000, 2000))
        Ks = np.einsum("im,jm->mij", X, X)  # a linear kernel on each feature
        for k, p in enumerate(POWERS):
            path = solve_path(Ks, y, [(p, C * N_KERNELS ** (1 / p - 1)) for C in COSTS], tol=1e-2)
            wrong = [
                [
                    np.mean(np.sign(Z @ (s.weights * (s.coef @ X)) + s.bias) != z)
                    for Z, z in (tuning, test)
                ]
                for s in path
            ]
            row[k] += min(wrong)[1] / REPEATS  # C is picked on the tuning set
    best = [f"{p:.3g}" for p, error in zip(POWERS, row, strict=True) if error < row.min() + 0.002]
    print(f"{n_informative:3} of {N_KERNELS} informative: best p, within 0.2 points: {best}")

figure = Figure((6, 3.6), layout="constrained")
axes = figure.subplots()
axes.semilogx(
    100 * np.array(INFORMATIVE) / N_KERNELS,
    100 * errors,
    "o-",
    label=[f"p = {p:.3g}" for p in POWERS],
)
axes.set(xlabel="informative kernels, %", ylabel="test error, %")
axes.legend()
figure.savefig(sys.argv[1] if sys.argv[1:] else "sparsity.png", dpi=110)

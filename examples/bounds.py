"""The global and the local Rademacher bound against p, beside the test error that they bound.

python examples/bounds.py [bounds.png]
"""

import sys

import numpy as np
from matplotlib.figure import Figure

from mklkernels import solve_path
from mklkernels.bounds import Spectra, global_bound, local_fixed_point, radius
from toy_data import draw

N_KERNELS, N, POWERS = 20, 400, (1, 1.125, 4 / 3, 2, 4, np.inf)

figure = Figure((10, 3.6), layout="constrained")
rng = np.random.default_rng(0)
for axes, n_informative in zip(figure.subplots(1, 2, sharey=True), (1, N_KERNELS), strict=True):
    (X, y), (new, truth) = (draw(n, N_KERNELS, n_informative, rng) for n in (N, 50_000))
    Ks = np.einsum("im,jm->mij", X, X)
    spectra, rows = Spectra.of(Ks), []
    for p, s in zip(
        POWERS, solve_path(Ks, y, [(p, N_KERNELS ** (1 / p - 1)) for p in POWERS]), strict=True
    ):
        D, margin_loss = radius(Ks, s), np.clip(1 - y * s.scores, 0, 1).mean()
        error = np.mean(np.sign(new @ (s.weights * (s.coef @ X)) + s.bias) != truth)
        rows.append(
            [margin_loss + 2 * global_bound(spectra, p, D), local_fixed_point(spectra, p, D), error]
        )
        print(
            f"{n_informative:2} informative, p = {p:5.3g}: global %.2f, local %.2f, error %.3f"
            % tuple(rows[-1])
        )
    axes.semilogy(
        rows, "o-", label=["margin loss + 2 × global bound", "local fixed point", "test error"]
    )
    axes.axhline(0.5, color="grey", linestyle=":", label="guessing")
    axes.set_xticks(range(len(POWERS)), [f"{p:.3g}" for p in POWERS])
    axes.set(xlabel="p", title=f"{n_informative} of {N_KERNELS} kernels informative")
axes.legend()
figure.savefig(sys.argv[1] if sys.argv[1:] else "bounds.png", dpi=110)

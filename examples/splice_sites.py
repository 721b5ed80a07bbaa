"""Find acceptor splice sites in C. elegans, and plot how much each position counts.

python examples/splice_sites.py C_elegans_acc_100000.fasta.bz2 [positions.png]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold

from mklkernels import MKLClassifier, PositionKmers, search_path
from splice_data import read_splice_sites

sequences, y = read_splice_sites(Path(sys.argv[1]))
split, ks = len(y) * 4 // 5, (1, 2, 3)

# Neighbouring windows overlap, so the folds are not shuffled.
found = search_path(
    MKLClassifier(
        [("site", PositionKmers(ks), None)],
        loss="squared_hinge",
        solver="linear",
        probability=False,
    ),
    sequences[:split],
    y[:split],
    p=[4 / 3, 1.15],
    C=[0.01, 0.03, 0.1],
    cv=KFold(3),
    scoring="average_precision",
)
model = found.best_estimator
quality = average_precision_score(y[split:], model.decision_function(sequences[split:]))
print(f"{len(model.kernel_names_)} kernels, {found.best_params}")
print(f"auPRC on the last fifth: {quality:.4f}")

figure = Figure((9, 3.2), layout="constrained")
axes, length = figure.subplots(), len(sequences[0])
for k, weights in zip(
    ks, np.split(model.kernel_weights_, np.cumsum([length - k + 1 for k in ks])), strict=False
):
    axes.plot(np.arange(len(weights)) + (k - 1) / 2, weights, linewidth=0.9, label=f"{k}-mers")
axes.set(xlabel="position in the window", ylabel="kernel weight")
axes.legend()
figure.savefig(sys.argv[2] if sys.argv[2:] else "positions.png", dpi=110)

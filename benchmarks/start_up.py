"""A new process that fits 200 points, against one that imports scikit-learn's SVC and Numba."""

import sys

from common import run

DATA = (
    "import numpy as np; X = np.random.default_rng(0).normal(size=(200, 5)); y = np.sign(X[:, 0]); "
)
PROGRAMS = {
    "imports": "from sklearn.svm import SVC; import numba",
    "MKLClassifier": DATA + "from mklkernels import MKLClassifier; MKLClassifier().fit(X, y)",
    "solve": DATA + "import mklkernels as mk; mk.solve([mk.rbf_kernel(X), X @ X.T], y)",
}

rounds = [[run(sys.executable, "-c", code)[0] for code in PROGRAMS.values()] for _ in range(7)]
times = [min(column) for column in zip(*rounds, strict=True)]
for name, time in zip(PROGRAMS, times, strict=True):
    print(f"{name}: {time:.2f} s, {time / times[0]:.2f}x")

"""MKL problems of any size, real and synthetic. Kernels are float32, at unit variance."""

import sys
from pathlib import Path

import numpy as np

from mklkernels import KERNELS
from mklkernels.functions.dna import encode_dna

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from splice_data import read_splice_sites


def rbf_kernels(views, n, M):
    Ks = np.empty((M, n, n), np.float32)
    for m, view in enumerate(views):
        Ks[m] = KERNELS["rbf"].fit(view.astype(np.float32))[1]
    return Ks


def synthetic(n, M):
    """Every other view is noise; the rest have a class difference of random size."""
    rng = np.random.default_rng(n + M)
    y = np.where(rng.random(n) < 0.4, 1, -1)
    shifts = rng.random(M) * (np.arange(M) % 2 == 0) * 1.3 / np.sqrt(M)
    return rbf_kernels((rng.normal(size=(n, 8)) + s * y[:, None] for s in shifts), n, M), y


def splice(path):
    """Return a maker of problems with an RBF kernel on each of M windows around a splice site."""
    sequences, labels = read_splice_sites(path)

    def make(n, M):
        rng = np.random.default_rng(n + M)
        counts = ((1, n // 4), (-1, n - n // 4))
        rows = rng.permutation(
            np.concatenate([rng.choice(np.flatnonzero(labels == s), k, False) for s, k in counts])
        )
        letters = np.eye(5)[encode_dna([sequences[i] for i in rows])]
        step = max(2, 64 // M)
        starts = 198 + step * (np.arange(M) - M // 2)
        return rbf_kernels(
            (letters[:, at : at + max(step, 6)].reshape(n, -1) for at in starts), n, M
        ), labels[rows]

    return make

"""Fisher vectors (Perronnin, Sánchez, Mensink, ECCV 2010).

With z = (x - mean_k) / deviation_k and posteriors γ_k(x), a cell of N descriptors gives word k

    Σ γ_k z / (N √prior_k)   and   Σ γ_k (z² - 1) / (N √(2 prior_k))
"""

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklkernels.compiled import compiled_sums
from mklvision.views.arrays import on_host
from mklvision.views.vocabulary import Encoding

_NEGLIGIBLE = 6.0  # a word this far below the best log-likelihood has a posterior under 0.0025


def fisher_vectors(encoding: Encoding, cells: Ints, n_cells: int) -> Floats:
    words = encoding.vocabulary
    sums = np.zeros((n_cells, len(words.means), 2, words.means.shape[1]), np.float32)
    owners, near, posteriors = encoding.shared(_posteriors)
    precisions = words.variances**-0.5
    points = on_host(encoding.points)
    _add_moments(points, cells, owners, near, posteriors, words.means, precisions, sums)
    sums /= np.sqrt(np.column_stack([words.priors, 2 * words.priors]))[..., None]
    sums /= np.maximum(np.bincount(cells, minlength=n_cells), 1).reshape(-1, 1, 1, 1)
    return sums.reshape(n_cells, -1)


def _posteriors(encoding: Encoding) -> tuple[Ints, Ints, Floats]:
    """Return (descriptor, word, posterior) for every posterior that is not negligible."""
    words, points = encoding.vocabulary, encoding.points
    factors = np.hstack([words.means / words.variances, -0.5 / words.variances]).T
    offsets = (words.means**2 / words.variances + np.log(words.variances)).sum(axis=1) / 2
    offsets -= np.log(words.priors)
    found, first = [], 0
    for block in encoding.blocks():
        logs = np.hstack([block, block**2]) @ factors - offsets
        logs -= logs.max(axis=1, keepdims=True)
        kept = np.flatnonzero(logs > -_NEGLIGIBLE)
        found.append((kept + first, logs.take(kept)))
        first += logs.size
    places, kept_logs = map(np.concatenate, zip(*found, strict=True))
    owners, near = np.divmod(places, len(words.means))
    odds = np.exp(kept_logs)
    return owners, near, odds / np.bincount(owners, odds, len(points)).astype(np.float32)[owners]


@compiled_sums
def _add_moments(
    points: Floats, cells: Ints, owners: Ints, near: Ints, posteriors: Floats,
    means: Floats, precisions: Floats, sums: Floats,
) -> None:  # fmt: skip
    for r in range(len(owners)):
        i, k, posterior = owners[r], near[r], posteriors[r]
        first, second = sums[cells[i], k, 0], sums[cells[i], k, 1]
        for d in range(points.shape[1]):
            z = (points[i, d] - means[k, d]) * precisions[k, d]
            first[d] += posterior * z
            second[d] += posterior * (z * z - np.float32(1))

"""All 100,000 splice site windows with 1,191 kernels, against one LinearSVC fit on their plain sum.

Our time runs from the strings to the fitted estimator. The peer's features are made before its
clock starts, and it gets the same C for the same total of kernel weights.
"""

import resource

import numpy as np
from scipy.sparse import csr_array
from sklearn.svm import LinearSVC

from common import arguments, seconds
from mklkernels import MKLClassifier, PositionKmers
from problems import read_splice_sites

sequences, y = read_splice_sites(arguments(__doc__, fasta="C_elegans_acc_100000.fasta.bz2").fasta)
p, C, ours = 4 / 3, 0.1, {}  # as examples/splice_sites.py chooses them
for loss in ("hinge", "squared_hinge"):
    kernels = [("site", PositionKmers(), None)]
    model = MKLClassifier(kernels, p=p, C=C, loss=loss, solver="linear", probability=False)
    model.fit(sequences[:500], y[:500])  # loads the compiled code
    ours[loss] = seconds(lambda: model.fit(sequences, y))
    print(f"{loss}: {ours[loss]:.2f} s, gap {model.duality_gap_:.1e}")
print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")

codes = PositionKmers().encode(sequences)
counts = PositionKmers().fit_sample(codes, None).features(codes)
n, M = counts.columns.shape
entries = (
    np.tile(np.sqrt(counts.scales / M), n),
    counts.columns.ravel().astype(np.int32),
    np.arange(n + 1, dtype=np.int32) * M,
)
X = csr_array(entries)
for loss in ("hinge", "squared_hinge"):
    theirs = seconds(lambda: LinearSVC(C=C * M ** (1 - 1 / p), loss=loss, dual=True).fit(X, y))
    print(f"LinearSVC, {loss}: {theirs:.2f} s; ours is {ours[loss] / theirs:.2f} of that")

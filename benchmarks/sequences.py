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
p, C = 1.2, 0.5
model = MKLClassifier(
    [("site", PositionKmers(), None)], p=p, C=C * 1191 ** (1 / p - 1), probability=False
)
model.set_params(solver="linear").fit(sequences[:500], y[:500])  # loads the compiled code
ours = seconds(lambda: model.fit(sequences, y))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
print(
    f"{len(model.kernel_names_)} kernels: {ours:.2f} s, gap {model.duality_gap_:.1e}, {peak:.2f} GB"
)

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
    theirs = seconds(lambda: LinearSVC(C=C, loss=loss, dual=True).fit(X, y))
    print(f"LinearSVC, {loss}: {theirs:.2f} s; ours is {ours / theirs:.2f} of that")

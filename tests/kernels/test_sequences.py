from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mklkernels import (
    STACKING_ENERGY,
    TWIST,
    Features,
    MKLClassifier,
    PositionKmers,
    profile,
    spectrum,
    weighted_degree,
)


def dna(n, length, seed=0, letters="AAACCGTN"):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(list(letters), length)) for _ in range(n)]


def matrix(kernel, sequences):
    return kernel.fit(kernel.encode(sequences), normalize=False)[1]


def by_pairs(function, sequences):
    return [[function(x, y) for y in sequences] for x in sequences]


def same(a, b, k):
    return a == b and len(a) == k and "N" not in a


@pytest.mark.parametrize("k", [1, 3, 8])
def test_spectrum(k):
    sequences = [*dna(5, 60, letters="AAAAAACN"), "AC", "a" * 12]

    def shared(x, y):
        a, b = (Counter(s.upper()[i : i + k] for i in range(len(s))) for s in (x, y))
        return sum(a[word] * b[word] for word in a if same(word, word, k))

    kernel = spectrum(k)
    assert_allclose(matrix(kernel, sequences), by_pairs(shared, sequences))
    features = Features.of([kernel.features(kernel.encode(sequences))])
    assert_allclose(features.matrices()[0], by_pairs(shared, sequences))


@pytest.mark.parametrize(("degree", "shift"), [(1, 0), (4, 0), (3, 2), (20, 30)])
def test_weighted_degree(degree, shift):
    def value(x, y):
        return sum(
            2 * (degree - k + 1) / (degree * (degree + 1)) / (2 * (s + 1))
            * (same(x[i + s : i + s + k], y[i : i + k], k)
               + same(x[i : i + k], y[i + s : i + s + k], k))
            for k in range(1, degree + 1) for i in range(len(x)) for s in range(shift + 1)
        )  # fmt: skip

    sequences = dna(5, 17)
    K = matrix(weighted_degree(degree, shift), sequences)
    assert_allclose(K, by_pairs(value, sequences), rtol=1e-5)
    assert np.linalg.eigvalsh(K).min() > 0


def test_position_kmers():
    sequences, kernel = dna(30, 6), PositionKmers((1, 3))
    expected = [
        by_pairs(lambda x, y, i=i, k=k: same(x[i : i + k], y[i : i + k], k), sequences)
        for k in (1, 3)
        for i in range(7 - k)
    ]
    assert_allclose(matrix(kernel, sequences), expected)
    fitted, Ks = kernel.fit(kernel.encode(sequences))
    assert_allclose(Ks.diagonal(0, 1, 2).mean(axis=1) - Ks.mean(axis=(1, 2)), 1, rtol=1e-5)
    counts = fitted.features(kernel.encode(sequences))
    assert_allclose(Features.of([counts, counts]).matrices(), [*Ks, *Ks], rtol=1e-6)


def test_profiles():
    steps = profile(TWIST).encode(["ACGTN"])[0]
    assert_allclose(steps[:3] - steps[0], [0, 29.8 - 34.4, 0], atol=1e-5)
    assert steps[3] == 0
    smooth = profile(STACKING_ENERGY, window=2).encode(["GCTA", "TAGC"])
    assert_allclose(smooth[0], smooth[1, ::-1])  # the second is the first's other strand
    assert smooth[0, 0] - smooth[0, 1] == pytest.approx((-14.59 + 3.82) / 2)


@pytest.mark.parametrize("solver", ["auto", "linear"])
def test_a_planted_motif_is_found(solver):
    y = np.arange(400) % 2
    sequences = [
        s[:9] + "GAT" + s[12:] if label else s
        for s, label in zip(dna(400, 20, 0, "ACGT"), y, strict=True)
    ]
    kernels = [
        ("site", PositionKmers(), 0),
        ("words", spectrum(2), 0),
        ("twist", profile(TWIST), 0),
        ("wd", weighted_degree(3, 1), 0),
    ]
    model = MKLClassifier(kernels, p=1.1, solver=solver).fit(sequences[:300], y[:300])
    assert model.kernel_names_[model.kernel_weights_.argmax()] == "site[k=3,at=9]"
    assert model.score([s.lower() for s in sequences[300:]], y[300:]) > 0.95


def test_sequences_in_a_data_frame():
    frame = pd.DataFrame({"dna": dna(40, 9), "size": np.arange(40.0)})
    model = MKLClassifier([("dna", spectrum(2), "dna"), ("size", "linear", "size")], p=1)
    assert model.fit(frame, frame["size"] > 20).kernel_weights_[1] > 0.7


@pytest.mark.parametrize(
    ("sequences", "message"),
    [
        (["ACGT", "AC?T"], r"sequence 1 has '\?' at position 2"),
        (["ACGT", "ACG"], "sequence 1 has 3 letters"),
    ],
)
def test_bad_sequences_are_named(sequences, message):
    with pytest.raises(ValueError, match=f"Kernel 'site': {message}"):
        MKLClassifier([("site", PositionKmers(), None)]).fit(sequences, [0, 1])

"""DNA sequences as arrays: bases as codes, and their k-mers as numbers."""

from typing import Any

import numpy as np

from mklkernels.arrays import Ints
from mklkernels.compiled import compiled

OTHER = 4
"""The code of an ambiguity letter, and of padding after a short sequence. It matches nothing."""

_CODES = np.full(128, 255, np.uint8)
for _letters, _code in (("A", 0), ("C", 1), ("G", 2), ("TU", 3), ("NRYSWKMBDHVX-.", OTHER)):
    _CODES[list((_letters + _letters.lower()).encode())] = _code
_CODES[0] = OTHER


def encode_dna(sequences: Any) -> Ints:
    """Return strings, or rows of letters, as codes 0 to 3 for A, C, G, T: shape (n, length)."""
    given = np.asarray(sequences, object)
    try:
        texts = ["".join(row).strip() for row in given.reshape(len(given), -1)]
        letters = np.array(texts, "S")
    except (TypeError, UnicodeEncodeError):
        raise ValueError("sequences must be strings of the letters A, C, G and T.") from None
    codes = _CODES.take(letters.view(np.uint8).reshape(len(texts), -1))
    if codes.max() == 255:
        i, at = np.argwhere(codes == 255)[0]
        raise ValueError(
            f"sequence {i} has {texts[i][at]!r} at position {at}, which is no DNA letter."
        )
    return codes


def encode_aligned(sequences: Any) -> Ints:
    """Like `encode_dna`, for kernels that compare position by position."""
    codes = encode_dna(sequences)
    rows = np.asarray(sequences, object).reshape(len(codes), -1)
    for i in np.flatnonzero(codes[:, -1] == OTHER):
        if (length := len("".join(rows[i]).strip())) != codes.shape[1]:
            raise ValueError(
                f"sequence {i} has {length} letters but another has {codes.shape[1]}. "
                "Cut windows of one length, or pad them with N."
            )
    return codes


def check_same_length(A: Ints, length: int) -> None:
    if A.shape[1] != length:
        raise ValueError(
            f"sequences of {A.shape[1]} and {length} letters cannot be compared by position."
        )


@compiled
def number_kmers(codes: Ints, k: int, first: int, stride: int, out: Ints) -> None:
    """Set out[i, j] to first + j × stride + (the k-mer at j in base 4), or to 0 if ambiguous."""
    for i in range(len(codes)):
        number, clean = 0, 0
        for j in range(codes.shape[1]):
            number = (number * 4 + (codes[i, j] & 3)) & (4**k - 1)
            clean = clean + 1 if codes[i, j] != OTHER else 0
            if j >= k - 1:
                out[i, j - k + 1] = (first + (j - k + 1) * stride + number) * (clean >= k)

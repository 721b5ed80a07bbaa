"""DNA sequences as arrays: bases as codes, and their k-mers as numbers."""

from typing import Any

import numpy as np

from mklkernels.arrays import Ints
from mklkernels.compiled import compiled

OTHER = 4
"""The code of an ambiguity letter, and of padding after a short sequence. It matches nothing."""

_CODES = np.full(256, 255, np.uint8)
for _letters, _code in (("A", 0), ("C", 1), ("G", 2), ("TU", 3), ("NRYSWKMBDHVX-.", OTHER)):
    _CODES[list((_letters + _letters.lower()).encode())] = _code
_CODES[0] = OTHER


def encode_dna(sequences: Any) -> Ints:
    """Return strings, or rows of letters, as codes 0 to 3 for A, C, G, T: shape (n, length)."""
    given = np.asarray(sequences, object)
    try:
        texts = ["".join(row).strip() for row in given.reshape(len(given), -1)]
        letters = np.array(texts, "S")
    except TypeError, UnicodeEncodeError:
        raise ValueError("sequences must be strings of the letters A, C, G and T.") from None
    translated = bytearray(letters.data).translate(_CODES.tobytes())
    codes = np.frombuffer(translated, np.uint8).reshape(len(texts), -1)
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
def number_kmers(codes: Ints, k: int, first: int, stride: int, out: Ints, at: int) -> None:
    """Set out[i, at + j] to first + j × stride + (the k-mer at j in base 4); 0 if ambiguous."""
    n = max(codes.shape[1] - k + 1, 0)
    numbers, seen = np.empty(n, np.int32), np.empty(n, np.uint8)
    for i in range(len(codes)):
        for j in range(n):
            numbers[j], seen[j] = 0, 0
        for shift in range(k):
            letters = codes[i, shift:]
            for j in range(n):
                numbers[j] = numbers[j] * 4 + letters[j]
                seen[j] |= letters[j]
        row = out[i, at:]
        for j in range(n):
            row[j] = (first + j * stride + numbers[j]) * (seen[j] < OTHER)

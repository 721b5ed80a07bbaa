"""Reads the C. elegans acceptor splice sites of the Shogun project's data repository."""

import bz2
from pathlib import Path

import numpy as np


def read_splice_sites(path: Path) -> tuple[list[str], np.ndarray]:
    """Return the sequences and ±1 labels of a bzip2 FASTA file whose headers end in `label=±1`."""
    with bz2.open(path, "rt") as file:
        records = [record.split("\n", 1) for record in file.read().split(">")[1:]]
    labels = [int(header.rpartition("label=")[2]) for header, _ in records]
    return ["".join(body.split()) for _, body in records], np.array(labels)

"""The usual pipeline, as a peer: transformers, torch, and a logistic probe on the class token.

Run as a program, it tags a folder: torch_probe.py PROBE.npz FOLDER OUTPUT.csv
"""

import csv
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

NETWORK, BATCH = "facebook/dinov2-small", 8


def class_tokens(paths: Sequence[Path]) -> Iterator[np.ndarray]:
    processor = AutoImageProcessor.from_pretrained(NETWORK)
    model = AutoModel.from_pretrained(NETWORK).eval()
    for first in range(0, len(paths), BATCH):
        images = [Image.open(path).convert("RGB") for path in paths[first : first + BATCH]]
        with torch.inference_mode():
            yield from model(**processor(images, return_tensors="pt")).pooler_output.numpy()


if __name__ == "__main__":
    probe, paths = dict(np.load(sys.argv[1])), sorted(Path(sys.argv[2]).iterdir())
    with Path(sys.argv[3]).open("w", newline="") as file:
        for path, token in zip(paths, class_tokens(paths), strict=True):
            probabilities = 1 / (1 + np.exp(-(probe["weights"] @ token + probe["biases"])))
            csv.writer(file).writerows((path, t, p) for t, p in enumerate(probabilities) if p > 0.1)

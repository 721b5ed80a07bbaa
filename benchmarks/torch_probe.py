"""The usual pipelines, as peers: transformers and torch. Nothing here needs mklvision.

torch_probe.py tag NETWORK PROBE.npz FOLDER OUTPUT.csv
    Tag a folder by linear scores of each picture's embedding. For DINOv2 that is a logistic probe
    on the class token. For SigLIP 2 it is the image tower alone, against ready text vectors.
torch_probe.py embed NETWORK PIXELS.npy OUTPUT.npy
    Save DINOv2's tokens, or SigLIP 2's embedding, for RGB pictures of 224 × 224.
"""

import csv
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image

BATCH = 8


def load(network: str) -> tuple[torch.nn.Module, object, bool]:
    is_siglip = transformers.AutoConfig.from_pretrained(network).model_type == "siglip"
    kind = transformers.SiglipVisionModel if is_siglip else transformers.AutoModel
    processor = transformers.AutoImageProcessor.from_pretrained(network)
    return kind.from_pretrained(network).eval(), processor, is_siglip


def embeddings(network: str, paths: Sequence[Path]) -> Iterator[np.ndarray]:
    model, processor, is_siglip = load(network)
    for first in range(0, len(paths), BATCH):
        images = [Image.open(path).convert("RGB") for path in paths[first : first + BATCH]]
        with torch.inference_mode():
            pooled = model(**processor(images, return_tensors="pt")).pooler_output
            yield from (torch.nn.functional.normalize(pooled) if is_siglip else pooled).numpy()


def tag(network: str, probe_file: str, folder: str, output: str) -> None:
    probe, paths = dict(np.load(probe_file)), sorted(Path(folder).iterdir())
    with Path(output).open("w", newline="") as file:
        for path, embedding in zip(paths, embeddings(network, paths), strict=True):
            probabilities = 1 / (1 + np.exp(-(probe["weights"] @ embedding + probe["biases"])))
            csv.writer(file).writerows((path, t, p) for t, p in enumerate(probabilities) if p > 0.1)


def embed(network: str, pixels: str, output: str) -> None:
    model, processor, is_siglip = load(network)
    whole = {"do_resize": False} | ({} if is_siglip else {"do_center_crop": False})
    with torch.inference_mode():
        found = model(**processor(list(np.load(pixels)), return_tensors="pt", **whole))
    np.save(output, found.pooler_output[:, None] if is_siglip else found.last_hidden_state)


if __name__ == "__main__":
    {"tag": tag, "embed": embed}[sys.argv[1]](*sys.argv[2:])

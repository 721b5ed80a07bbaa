"""The usual pipelines, as peers: transformers and torch. Nothing here needs mklvision.

torch_probe.py tag NETWORK PROBE.npz FOLDER OUTPUT.csv
    Tag a folder by linear scores of each picture's embedding. For DINOv2 that is a logistic probe
    on the class token. For SigLIP 2 it is the image tower alone, against ready text vectors.
torch_probe.py tuned DINOV2 SIGLIP FOLDER
    Only run both networks, as fast as torch allows without compiling: a `DataLoader` worker on
    each core, bytes resized by torch, pinned memory and half precision. Nothing is written.
torch_probe.py random DINOV2 SIGLIP
    Write both networks to these folders, at their real sizes and with random weights.
torch_probe.py embed NETWORK PIXELS.npy OUTPUT.npy
    Save DINOv2's tokens, or SigLIP 2's embedding, for RGB pictures of 224 × 224.
"""

import csv
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH = 8 if DEVICE == "cpu" else 32
TUNED_BATCH = 128


def load(network: str) -> tuple[torch.nn.Module, object, bool]:
    is_siglip = transformers.AutoConfig.from_pretrained(network).model_type == "siglip"
    kind = transformers.SiglipVisionModel if is_siglip else transformers.AutoModel
    processor = transformers.AutoImageProcessor.from_pretrained(network)
    return kind.from_pretrained(network).eval(), processor, is_siglip


def embeddings(network: str, paths: Sequence[Path]) -> Iterator[np.ndarray]:
    model, processor, is_siglip = load(network)
    model.to(DEVICE)
    for first in range(0, len(paths), BATCH):
        images = [Image.open(path).convert("RGB") for path in paths[first : first + BATCH]]
        with torch.inference_mode():
            pooled = model(**processor(images, return_tensors="pt").to(DEVICE)).pooler_output.cpu()
            yield from (torch.nn.functional.normalize(pooled) if is_siglip else pooled).numpy()


def tag(network: str, probe_file: str, folder: str, output: str) -> None:
    probe, paths = dict(np.load(probe_file)), sorted(Path(folder).iterdir())
    with Path(output).open("w", newline="") as file:
        for path, embedding in zip(paths, embeddings(network, paths), strict=True):
            probabilities = 1 / (1 + np.exp(-(probe["weights"] @ embedding + probe["biases"])))
            csv.writer(file).writerows((path, t, p) for t, p in enumerate(probabilities) if p > 0.1)


class Squares(torch.utils.data.Dataset):
    """Each picture at 224 × 224, for each network by its own kind of resizing."""

    def __init__(self, folder: str) -> None:
        self.paths = sorted(Path(folder).iterdir())

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, row: int) -> list[torch.Tensor]:
        image = torch.from_numpy(np.array(Image.open(self.paths[row]).convert("RGB"))[None])
        return [
            torch.nn.functional.interpolate(
                image.permute(0, 3, 1, 2), 224, mode=mode, antialias=True
            )[0].permute(1, 2, 0)
            for mode in ("bicubic", "bilinear")
        ]


def tuned(dinov2: str, siglip: str, folder: str) -> None:
    cores, dtype = len(os.sched_getaffinity(0)), torch.float32 if DEVICE == "cpu" else torch.float16
    loader = torch.utils.data.DataLoader(
        Squares(folder), TUNED_BATCH, num_workers=cores, pin_memory=DEVICE != "cpu"
    )
    batches, found = iter(loader), []  # the workers decode while the networks load
    kinds = (transformers.AutoModel, dinov2), (transformers.SiglipVisionModel, siglip)
    models = [kind.from_pretrained(name).to(DEVICE, dtype).eval() for kind, name in kinds]
    with torch.inference_mode():
        for batch in batches:
            for model, pixels in zip(models, batch, strict=True):
                scaled = (
                    pixels.to(DEVICE, non_blocking=True).permute(0, 3, 1, 2).to(dtype) / 127.5 - 1
                )
                found.append(model(pixel_values=scaled).pooler_output.clone())
    torch.cat([each.flatten() for each in found]).cpu()


def random(dinov2: str, siglip: str) -> None:
    torch.manual_seed(0)
    small = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    transformers.Dinov2Model(small).save_pretrained(dinov2)
    unused = {"num_hidden_layers": 1, "vocab_size": 8, "bos_token_id": 0, "eos_token_id": 1}
    transformers.SiglipModel(transformers.SiglipConfig(text_config=unused)).save_pretrained(siglip)
    transformers.SiglipImageProcessor(resample=Image.Resampling.BILINEAR).save_pretrained(siglip)
    Path(siglip, "tokenizer.model").touch()


def embed(network: str, pixels: str, output: str) -> None:
    model, processor, is_siglip = load(network)
    whole = {"do_resize": False} | ({} if is_siglip else {"do_center_crop": False})
    with torch.inference_mode():
        found = model(**processor(list(np.load(pixels)), return_tensors="pt", **whole))
    np.save(output, found.pooler_output[:, None] if is_siglip else found.last_hidden_state)


if __name__ == "__main__":
    {"tag": tag, "tuned": tuned, "random": random, "embed": embed}[sys.argv[1]](*sys.argv[2:])

"""What `transformers` gives for the real networks, on scikit-image's photos and a few texts.

Run as a program, with torch, transformers and scikit-image, it records fixtures/transformers.npz.
"""

import tomllib
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

FILE = Path(__file__).with_name("fixtures") / "transformers.npz"

TEXTS = [
    "a photo of a cat.",
    "astronaut",
    "A Red MOTORCYCLE in a Workshop",
    "Eine Tasse Kaffee mit Löffel auf einem großen Tisch",
    "作業場にある赤いオートバイ",
    " and ".join(f"{n} cups of coffee" for n in range(2, 40)),  # more than 64 word pieces
]

TOKENS = [0, *range(1, 257, 17)]
"""Of DINOv2's tokens, the class token and the diagonal of the 16 × 16 patches."""

REGIONS = {0: (0, 0, 14), 2: (0, 3, 8), 7: (6, 0, 8), 13: (0, 8, 4), 22: (5, 5, 4), 34: (10, 10, 4)}
"""Some of SigLIP's regions, by their numbers: the top, the left and the side, in patches."""


def photos():
    """Conversion to int8 sees the first two, and not the others."""
    data = skimage.data
    return [
        data.chelsea(),
        data.astronaut(),
        data.stereo_motorcycle()[0],
        data.immunohistochemistry(),
    ]


def square(photo, side=224):
    return np.asarray(Image.fromarray(photo).resize((side, side), Image.Resampling.BICUBIC))


def patches_of(region):
    top, left, side = REGIONS[region]
    return np.arange(196).reshape(14, 14)[top : top + side, left : left + side].ravel()


def _record():
    import torch
    import transformers

    def load(kind, preset, section):
        path = Path(__file__).parents[1] / "configs" / f"{preset}.toml"
        network = tomllib.loads(path.read_text())[section]
        return kind.from_pretrained(network["name"], revision=network["revision"])

    torch.set_grad_enabled(False)
    squares = np.array([square(photo) for photo in photos()]) / 255
    inputs = ((squares - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(0, 3, 1, 2)
    dinov2 = load(transformers.Dinov2Model, "fast", "network")
    tokens = dinov2(torch.tensor(inputs, dtype=torch.float32)).last_hidden_state[:, TOKENS]

    siglip, processor, tokenizer = (
        load(getattr(transformers, kind), "default", "image_text")
        for kind in ("SiglipModel", "SiglipImageProcessorPil", "Siglip2Tokenizer")
    )
    seen = siglip.vision_model(**processor(photos(), return_tensors="pt"))
    regions = [seen.pooler_output]
    for region in list(REGIONS)[1:]:
        regions.append(siglip.vision_model.head(seen.last_hidden_state[:, patches_of(region)]))
    pieces = tokenizer(
        TEXTS, padding="max_length", max_length=64, truncation=True, return_tensors="pt"
    )
    texts = siglip.text_model(pieces["input_ids"]).pooler_output

    outputs = {"tokens": tokens, "regions": torch.stack(regions, dim=1), "texts": texts}
    versions = f"transformers {transformers.__version__}, torch {torch.__version__}"
    arrays = {name: values.half().numpy() for name, values in outputs.items()}
    np.savez_compressed(FILE, versions=versions, **arrays)


if __name__ == "__main__":
    _record()

"""Cosines between our DINOv2-small's tokens and transformers', on 20 photos at 224 × 224."""

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel

from common import arguments
from mklkernels.arrays import unit_rows
from mklvision import load_config
from mklvision.views.networks import network_tokens

paths = sorted(arguments(__doc__, photos="a folder of JPEGs").photos.glob("*.jpg"))[:20]
photos = np.array([Image.open(path).convert("RGB").resize((224, 224)) for path in paths])
network = load_config().network
inputs = ((photos / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(0, 3, 1, 2)
with torch.inference_mode():
    model = AutoModel.from_pretrained(network.name)
    expected = model(torch.tensor(inputs, dtype=torch.float32)).last_hidden_state.numpy()

for precision, merge in (("float32", False), ("int8", False), ("int8", True)):
    settings, cosines = network.model_copy(update={"precision": precision, "merge": merge}), []
    for photo, theirs in zip(photos, expected, strict=True):
        features = network_tokens(photo, settings)
        ours = np.vstack([features.summary, features.descriptors])[: 1 if merge else None]
        cosines += np.vecdot(unit_rows(ours), unit_rows(theirs[: len(ours)])).tolist()
    which = "merged, class token" if merge else "all tokens"
    print(f"{precision}, {which}: mean {np.mean(cosines):.5f}, least {min(cosines):.5f}")

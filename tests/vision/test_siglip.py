"""The graphs of SigLIP 2's towers, against the network's definition in NumPy."""

import shutil

import numpy as np
import pytest
import safetensors.numpy
import skimage.data
from PIL import Image
from scipy.special import softmax
from sentencepiece import SentencePieceProcessor

from mklkernels.arrays import unit_rows
from mklvision import MklvisionError
from mklvision.base.cache import Cache
from mklvision.base.settings import ImageTextSettings
from mklvision.views.networks import load_network, text
from mklvision.views.networks.hub import load_weights, pinned
from mklvision.views.networks.text import embed_texts
from tiny_siglip import IMAGE_LAYERS, TEXT_LAYERS, WIDTH

WINDOWS = [
    (top, left, side)
    for side, starts in {14: [0], 8: [0, 3, 6], 4: [0, 2, 5, 8, 10]}.items()
    for top in starts
    for left in starts
]


class Tower:
    def __init__(self, folder, prefix):
        self.w = {
            name.removeprefix(prefix): values.astype(np.float64)
            for name, values in safetensors.numpy.load_file(folder / "model.safetensors").items()
            if name.startswith(prefix)
        }

    def norm(self, x, name):
        z = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return z * self.w[name + ".weight"] + self.w[name + ".bias"]

    def linear(self, x, name):
        bias = self.w[name + ".bias"]
        return x @ self.w[name + ".weight"].reshape(len(bias), -1).T + bias

    def mlp(self, x, prefix):
        h = self.linear(x, prefix + "mlp.fc1")
        gelu = h * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3))) / 2
        return self.linear(gelu, prefix + "mlp.fc2")

    def encode(self, x, n_layers):
        x = x + self.w["embeddings.position_embedding.weight"]
        for layer in (f"encoder.layers.{i}." for i in range(n_layers)):
            z = self.norm(x, layer + "layer_norm1")
            heads = attention(*(self.linear(z, f"{layer}self_attn.{n}_proj") for n in "qkv"))
            x = x + self.linear(heads, layer + "self_attn.out_proj")
            x = x + self.mlp(self.norm(x, layer + "layer_norm2"), layer)
        return x

    def pool(self, tokens):
        matrices, biases = (
            np.split(self.w[f"head.attention.in_proj_{part}"], 3) for part in ("weight", "bias")
        )
        inputs = self.w["head.probe"][0], tokens, tokens
        qkv = (x @ W.T + b for x, W, b in zip(inputs, matrices, biases, strict=True))
        x = self.linear(attention(*qkv), "head.attention.out_proj")
        return (x + self.mlp(self.norm(x, "head.layernorm"), "head."))[0]


def attention(q, k, v):
    q, k, v = (x.reshape(len(x), -1, 64) for x in (q, k, v))
    shares = softmax(np.einsum("ihd,jhd->hij", q, k) / 8, axis=2)
    return np.einsum("hij,jhd->ihd", shares, v).reshape(-1, WIDTH)


def image_embeddings(folder, pixels):
    tower = Tower(folder, "vision_model.")
    square = np.asarray(Image.fromarray(pixels).resize((224, 224), Image.Resampling.BILINEAR))
    patches = (square / 127.5 - 1).reshape(14, 16, 14, 16, 3).transpose(0, 2, 4, 1, 3)
    x = tower.linear(patches.reshape(196, -1), "embeddings.patch_embedding")
    grid = tower.norm(tower.encode(x, IMAGE_LAYERS), "post_layernorm").reshape(14, 14, WIDTH)
    regions = (grid[top : top + side, left : left + side] for top, left, side in WINDOWS)
    return unit_rows(np.array([tower.pool(region.reshape(-1, WIDTH)) for region in regions]))


def text_embedding(folder, words):
    tower = Tower(folder, "text_model.")
    pieces = SentencePieceProcessor(str(folder / "tokenizer.model")).encode(words.lower())[:63]
    numbers = np.zeros(64, int)
    numbers[: len(pieces) + 1] = [*pieces, 1]
    x = tower.encode(tower.w["embeddings.token_embedding.weight"][numbers], TEXT_LAYERS)
    return unit_rows(tower.linear(tower.norm(x, "final_layer_norm"), "head"))[-1]


def ours(folder, pixels, **settings):
    features = load_network(ImageTextSettings(name=str(folder), **settings)).describe(pixels)
    return np.vstack([features.summary, features.descriptors])


def test_a_region_is_the_pooling_head_over_its_patches(tiny_image_text):
    photo = skimage.data.stereo_motorcycle()[0]
    found = ours(tiny_image_text, photo, precision="float32", merge=False)
    np.testing.assert_allclose(found, image_embeddings(tiny_image_text, photo), atol=2e-5)


def test_int8_keeps_what_tells_the_regions_apart(tiny_image_text):
    photo = skimage.data.stereo_motorcycle()[0]
    found = ours(tiny_image_text, photo, merge=False)
    expected = image_embeddings(tiny_image_text, photo)
    assert np.abs(found - expected).max() > 1e-4, "it ran in float"
    assert np.vecdot(found, expected).min() > 0.995
    # With random weights all regions are alike, so the cosines above would not notice a mix-up.
    assert np.vecdot(*(unit_rows(X - X.mean(axis=0)) for X in (found, expected))).min() > 0.9


def test_regions_lie_at_their_centres(tiny_image_text):
    settings = ImageTextSettings(name=str(tiny_image_text))
    centres = [(top + side / 2, left + side / 2) for top, left, side in WINDOWS[1:]]
    positions = load_network(settings).describe(skimage.data.chelsea()).positions
    np.testing.assert_allclose(positions, np.array(centres) / 14, atol=1e-6)


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_the_text_tower_is_in_float_whatever_the_setting(tiny_image_text, empty_cache, precision):
    texts = ["a photo of a dog.", "", "RED Dots", "größer 犬", "the lazy fox " * 40]
    settings = ImageTextSettings(name=str(tiny_image_text), precision=precision)
    expected = [text_embedding(tiny_image_text, each) for each in texts]
    np.testing.assert_allclose(embed_texts(texts, settings, Cache()), expected, atol=2e-5)


def test_the_text_tower_loads_only_for_new_words(tiny_image_text, empty_cache, monkeypatch):
    settings = pinned(ImageTextSettings(name=str(tiny_image_text)))
    known = embed_texts(["dog", "beach"], settings, Cache())

    def refuse(*_):
        raise LookupError

    for name in ("load_text_tower", "folder_of", "_tokenizer"):
        monkeypatch.setattr(text, name, refuse)
    again = embed_texts(["Beach", "dog", "dog"], settings, Cache())
    np.testing.assert_array_equal(again, known[[1, 0, 0]])
    with pytest.raises(LookupError):
        embed_texts(["dog", "cat"], settings, Cache())


def test_a_folder_must_hold_the_right_network(tiny_image_text, tiny_network, tmp_path):
    folder = shutil.copytree(tiny_network, tmp_path / "network")
    with pytest.raises(MklvisionError, match=r"has no tokenizer\.model"):
        pinned(ImageTextSettings(name=str(folder)))
    shutil.copy(tiny_image_text / "tokenizer.model", folder)
    with pytest.raises(MklvisionError, match="not a network that mklvision can run"):
        load_weights(ImageTextSettings(name=str(folder)))

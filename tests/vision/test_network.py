import shutil

import numpy as np
import pytest
import skimage.data
from PIL import Image
from scipy.special import erf, softmax

from mklkernels.arrays import unit_rows
from mklvision import MklvisionError, Tagger, load_config
from mklvision.base.settings import NetworkSettings
from mklvision.views.features import grid_positions
from mklvision.views.networks import load_network
from mklvision.views.networks.hub import load_weights, pinned
from mklvision.views.networks.runtime import Network


def square(side):
    return np.asarray(Image.fromarray(skimage.data.chelsea()).resize((side, side)))


def standardised(pixels):
    return ((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)


def tokens(pixels, **settings):
    features = load_network(NetworkSettings(**settings)).describe(pixels)
    return np.vstack([features.summary, features.descriptors])


def cosines(A, B):
    return np.vecdot(unit_rows(A), unit_rows(B))


def forward(w, pixels):
    """A vision transformer from its definition, for 8 × 8 patches."""

    def norm(x, name):
        z = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return z * w[name + ".weight"] + w[name + ".bias"]

    def linear(x, name):
        return x @ w[name + ".weight"].reshape(len(w[name + ".bias"]), -1).T + w[name + ".bias"]

    patches = standardised(pixels).reshape(3, 8, 14, 8, 14).transpose(1, 3, 0, 2, 4).reshape(64, -1)
    x = np.vstack(
        [w["embeddings.cls_token"][0], linear(patches, "embeddings.patch_embeddings.projection")]
    )
    x += w["embeddings.position_embeddings"][0]
    for layer in (f"encoder.layer.{i}." for i in range(4)):
        q, k, v = (
            linear(norm(x, layer + "norm1"), f"{layer}attention.attention.{name}").reshape(
                65, 2, 64
            )
            for name in ("query", "key", "value")
        )
        heads = np.einsum("hij,jhd->ihd", softmax(np.einsum("ihd,jhd->hij", q, k) / 8, axis=2), v)
        x += (
            linear(heads.reshape(65, -1), layer + "attention.output.dense")
            * w[layer + "layer_scale1.lambda1"]
        )
        h = linear(norm(x, layer + "norm2"), layer + "mlp.fc1")
        x += (
            linear(h * (1 + erf(h / 2**0.5)) / 2, layer + "mlp.fc2")
            * w[layer + "layer_scale2.lambda1"]
        )
    return norm(x, "layernorm")


@pytest.mark.parametrize(("precision", "least"), [("float32", 0.99999), ("int8", 0.98)])
def test_the_graph_is_a_vision_transformer(tiny_network, precision, least):
    expected = forward(load_weights(NetworkSettings(name=str(tiny_network))), square(112))
    ours = tokens(square(112), name=str(tiny_network), tokens=64, merge=False, precision=precision)
    assert cosines(ours, expected).min() > least


def test_merging_loses_no_patch(tiny_network):
    network = load_network(NetworkSettings(name=str(tiny_network), tokens=64))
    merged, mass, *_ = network.run(square(112))
    assert len(merged) == 1 + 64 - 3 * 8  # four layers leave room for three merges
    assert mass[0, 0] == 1
    np.testing.assert_allclose(mass[1:].sum(axis=0), [64, 32, 32])


@pytest.mark.parametrize("shape", [(112, 112), (70, 130), (130, 45)])
def test_each_merged_token_lies_amid_the_patches_that_the_grid_gives_it(tiny_network, shape):
    network = load_network(NetworkSettings(name=str(tiny_network), tokens=64))
    features = network.describe(square(130)[: shape[0], : shape[1]])
    centres, owners = grid_positions(*features.grid.shape), features.grid.ravel()
    means = [centres[owners == token].mean(axis=0) for token in range(len(features.positions))]
    np.testing.assert_allclose(means, features.positions, atol=1e-5)


def test_each_picture_passes_the_network_once(tiny_network, folders, empty_cache, monkeypatch):
    network = NetworkSettings(name=str(tiny_network), tokens=36)
    config = load_config("fast").model_copy(update={"network": network})
    passes, describe = [], Network.describe_all
    monkeypatch.setattr(Network, "describe_all", lambda *a: passes.append(1) or describe(*a))

    def interrupt(items, description, total):
        if description == "Describing pictures":
            raise KeyboardInterrupt
        return items

    with pytest.raises(KeyboardInterrupt):
        Tagger.train(folders, config, progress=interrupt)
    assert len(passes) == 36
    Tagger.train(folders, config)
    tagger = Tagger.train(folders, config)
    assert len(passes) == 36
    assert tagger.evaluate(folders).accuracy == 1


def test_changed_weights_are_refused(tiny_network, tmp_path):
    folder = shutil.copytree(tiny_network, tmp_path / "network")
    settings = pinned(NetworkSettings(name=str(folder)))
    (folder / "model.safetensors").write_bytes(b"other")
    with pytest.raises(MklvisionError, match="has changed"):
        load_weights(settings)
    with pytest.raises(MklvisionError, match="cannot be read"):
        load_weights(NetworkSettings(name=str(folder)))

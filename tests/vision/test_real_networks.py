"""The networks of the default preset, against values recorded from `transformers`.

In int8, a bound allows two or three times the measured error, as processors round differently.
"""

import numpy as np
import pytest

import recorded
from mklkernels.arrays import unit_rows
from mklvision.base.cache import Cache
from mklvision.views.networks import load_network
from mklvision.views.networks.text import embed_texts


@pytest.fixture(scope="module")
def expected():
    with np.load(recorded.FILE) as file:
        return {name: file[name].astype(np.float32) for name in ("tokens", "regions", "texts")}


def stacked(features):
    return np.vstack([features.summary, features.descriptors])


def cosines(A, B):
    return np.vecdot(*(unit_rows(X.reshape(-1, X.shape[-1])) for X in (A, B))).reshape(A.shape[:-1])


def tokens(settings, rows, device="cpu"):
    photos = map(recorded.square, recorded.photos())
    return np.array(
        [stacked(load_network(settings, device).describe(photo))[rows] for photo in photos]
    )


def regions(settings, device="cpu"):
    found = [stacked(load_network(settings, device).describe(photo)) for photo in recorded.photos()]
    return np.array(found)[:, list(recorded.REGIONS)]


def test_dinov2_in_float(real_networks, expected):
    settings = real_networks.network.model_copy(update={"merge": False, "precision": "float32"})
    found = cosines(tokens(settings, recorded.TOKENS), expected["tokens"])
    assert found.min() > 0.9999


def test_dinov2_in_int8(real_networks, expected):
    settings = real_networks.network.model_copy(update={"merge": False})
    found = cosines(tokens(settings, recorded.TOKENS), expected["tokens"])
    assert found.mean() > 0.985 and found.min() > 0.95


def test_dinov2_as_shipped(real_networks, expected):
    """Once tokens are merged, only the class token has a counterpart."""
    found = cosines(tokens(real_networks.network, 0), expected["tokens"][:, 0])
    assert found.min() > 0.94


def test_the_image_tower_in_float(real_networks, expected):
    settings = real_networks.image_text.model_copy(update={"merge": False, "precision": "float32"})
    found = cosines(regions(settings), expected["regions"])
    assert found.min() > 0.9999


def test_the_image_tower_as_shipped(real_networks, expected):
    found = cosines(regions(real_networks.image_text), expected["regions"])
    assert found[:, 0].min() > 0.994 and found.mean() > 0.99 and found.min() > 0.96


def test_the_text_tower(real_networks, expected):
    texts = embed_texts(recorded.TEXTS, real_networks.image_text, Cache())
    assert cosines(texts, expected["texts"]).min() > 0.9999


def test_words_find_their_photos(real_networks, expected):
    texts = embed_texts(recorded.TEXTS, real_networks.image_text, Cache())
    scores = texts @ regions(real_networks.image_text)[:, 0].T
    theirs = unit_rows(expected["texts"]) @ unit_rows(expected["regions"][:, 0]).T
    assert scores[[0, 1, 2, 4]].argmax(axis=1).tolist() == [0, 1, 2, 2]
    np.testing.assert_allclose(scores, theirs, atol=0.012)


def test_the_gpus_back_end_on_both_networks(real_networks, expected):
    pytest.importorskip("torch", reason="needs the gpu extra")
    settings = real_networks.network.model_copy(update={"merge": False})
    found = cosines(tokens(settings, recorded.TOKENS, "torch-cpu"), expected["tokens"])
    assert found.mean() > 0.99 and found.min() > 0.96
    found = cosines(regions(real_networks.image_text, "torch-cpu"), expected["regions"])
    assert found[:, 0].min() > 0.994 and found.mean() > 0.99 and found.min() > 0.96

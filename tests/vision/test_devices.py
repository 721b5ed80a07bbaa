"""The GPU's back end, run on the processor, against onnxruntime. With a GPU it runs there too."""

import numpy as np
import pytest
import skimage.data
from numpy.testing import assert_allclose

from mklvision import MklvisionError, Tagger, load_config, use_device
from mklvision.base import device as devices
from mklvision.base.cache import Cache
from mklvision.base.settings import ImageTextSettings, NetworkSettings
from mklvision.model.scoring import extractor_for
from mklvision.views.extraction import Extractor
from mklvision.views.gpu import GPU
from mklvision.views.networks import converted, load_network
from mklvision.views.networks.runtime import Network
from mklvision.views.sources import Sources

torch = pytest.importorskip("torch", reason="needs the gpu extra")

DEVICES = [name for name in ("torch-cpu", "cuda", "mps") if devices.is_here(name)]
PHOTOS = [skimage.data.chelsea(), skimage.data.astronaut(), skimage.data.coffee()[:, :300]]


@pytest.fixture(autouse=True)
def own_choice(monkeypatch):
    monkeypatch.setenv("MKLVISION_DEVICE", "cpu")
    monkeypatch.setattr(GPU, "_most", GPU._most)


@pytest.fixture(scope="module")
def named(folders, named_config):
    return Tagger.train(folders, named_config)


def probabilities(annotations, tags):
    return np.array([[each.probabilities[tag] for tag in tags] for each in annotations])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("merge", [False, True])
def test_a_batch_gives_what_onnxruntime_gives_one_by_one(
    tiny_network, tiny_image_text, merge, device
):
    options = {"merge": merge, "precision": "float32"}
    for settings in (
        NetworkSettings(name=str(tiny_network), tokens=64, **options),
        ImageTextSettings(name=str(tiny_image_text), **options),
    ):
        exact, batched = load_network(settings), load_network(settings, device)
        photos = [*PHOTOS, PHOTOS[0].swapaxes(0, 1), PHOTOS[0][::-1]]  # grids that differ and recur
        found = batched.describe_all([exact.inputs(photo) for photo in photos])
        for photo, features in zip(photos, found, strict=True):
            for ours, expected in zip(features.on_host(), exact.describe(photo), strict=True):
                assert_allclose(ours, expected, atol=1e-3)


@pytest.mark.parametrize("shape", [(300, 451), (40, 30), (1, 1), (3, 700)])
def test_torch_resizes_as_pillow_does(tiny_network, tiny_image_text, shape):
    pixels = np.tile(PHOTOS[0], (1, 2, 1))[: shape[0], : shape[1]]
    for settings in (
        NetworkSettings(name=str(tiny_network)),
        ImageTextSettings(name=str(tiny_image_text)),
    ):
        ours, theirs = (
            load_network(settings, d).inputs(pixels)["patches"] for d in ("torch-cpu", "cpu")
        )
        assert_allclose(ours.astype(int), theirs, atol=2)


@pytest.mark.parametrize("device", DEVICES)
def test_every_pooling_of_a_batch_of_tiled_pictures(named, folders, tmp_path, device):
    config = named.model.config
    kinds = ("mean", "extremes", "words", "best", "peaks", "fisher")
    views = {
        kind: config.views["words"].model_copy(
            update={
                "pooling": kind,
                "cells": (3, 2),
                "power": 1,
                "vocabulary": "coarse" if kind in kinds[2:] else None,
            }
        )
        for kind in kinds
    }
    network = config.network.model_copy(update={"precision": "float32"})
    config = config.model_copy(
        update={"views": views, "tile": 56, "names": False, "network": network}
    )
    use_device(device)
    extractor = Extractor(Sources(config, Cache()), named.model.vocabularies, views)
    paths = sorted((folders / "val").rglob("*.*"))[::3]
    for result in extractor.stream(paths, hold=True):
        features = Sources(config, Cache()).held(result.digest, ["network"])["network"]
        for name, (alone,) in extractor.pool([features], views).items():  # by NumPy
            assert_allclose(result.views[name], alone, atol=5e-3, err_msg=name)


@pytest.mark.parametrize("device", DEVICES)
def test_a_model_of_either_back_end_works_on_the_other(named, folders, named_config, device):
    use_device(device)
    taggers = named, Tagger.train(folders, named_config)
    there = [tagger.annotate(folders / "val") for tagger in taggers]
    use_device("cpu")
    for tagger, theirs in zip(taggers, there, strict=True):
        ours = tagger.annotate(folders / "val")
        assert [a.path for a in ours] == [a.path for a in theirs]
        difference = np.abs(probabilities(ours, tagger.tags) - probabilities(theirs, tagger.tags))
        assert 0 < difference.max() < 0.1 and difference.mean() < 0.01  # 0 would be the cache's


@pytest.mark.parametrize("device", DEVICES)
def test_kernels_and_names_on_the_device_score_as_here(named, folders, named_config, device):
    views = [
        r.views
        for r in Extractor(
            Sources(named.model.config, Cache()),
            named.model.vocabularies,
            named.model.config.all_views,
        ).stream(sorted((folders / "val").rglob("*.*")))
    ]
    for model in (named.model, Tagger.from_names(["red", "dots"], named_config).model):
        for ours, expected in zip(model.apply(views, device), model.apply(views), strict=True):
            assert_allclose(ours.astype(float), expected, atol=1e-3)


def test_only_the_networks_views_are_cached_by_device():
    keys = []
    for device in ("cpu", "torch-cpu"):
        use_device(device)
        sources = Sources(load_config(), Cache())
        keys.append([sources.key(source) for source in ("colour", "network", "image-text")])
    assert [a == b for a, b in zip(*keys, strict=True)] == [True, False, False]


@pytest.mark.parametrize("room", [5, 0])
def test_a_full_gpu_gets_smaller_batches(named, folders, empty_cache, monkeypatch, room):
    sizes, describe_all = [], Network.describe_all

    def limited(self, batch):
        if len(batch) > room:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")
        sizes.append(len(batch))
        return describe_all(self, batch)

    monkeypatch.setattr(Network, "describe_all", limited)
    use_device("torch-cpu")
    if room:
        assert all(each.probabilities for each in named.annotate(folders / "val"))
        assert sizes == [4, 4, 4, 4, 2]
    else:
        with pytest.raises(MklvisionError, match="--device cpu"):
            named.annotate(folders / "val")


def test_an_unreadable_picture_keeps_its_place_in_a_batch(named, folders, tmp_path):
    (broken := tmp_path / "broken.jpg").write_bytes(b"no picture")
    first, second = sorted((folders / "val").rglob("*.*"))[:2]
    use_device("torch-cpu")
    results = list(extractor_for(named.model, Cache()).stream([first, broken, second]))
    assert [(r.picture, bool(r.views)) for r in results] == [
        (first, True),
        (broken, False),
        (second, True),
    ]


def test_values_past_half_precision_are_computed_in_full(tiny_network, tmp_path):
    import safetensors.numpy

    from mklvision.views.networks.torch_session import TorchSession, _Program

    weights = safetensors.numpy.load_file(tiny_network / "model.safetensors")
    weights["encoder.layer.0.mlp.fc2.weight"] *= 1e5
    safetensors.numpy.save_file(weights, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_bytes((tiny_network / "config.json").read_bytes())
    settings = NetworkSettings(name=str(tmp_path), tokens=16, merge=False, precision="float32")
    graph, positions = converted(settings)
    session = TorchSession(graph, "torch-cpu", half=True)
    session._program = _Program(graph, torch.device("cpu"), torch.float16)
    inputs = (exact := load_network(settings)).inputs(PHOTOS[0])
    found = Network(session, positions, 16).describe_all([inputs])[0].summary
    assert_allclose(found, exact.describe(PHOTOS[0]).summary, atol=1e-3)


def test_the_command_names_a_device_that_is_not_there(run, named, folders, tmp_path):
    named.save(model := tmp_path / "m.mklv")
    assert "Choose from auto" in run("annotate", model, folders, "--device", "tpu", status=1).err
    assert "--device cpu" in run("annotate", model, folders, "--device", "cuda:99", status=1).err
    assert "red" in run("annotate", model, folders / "val", "--device", "Torch-CPU").out


def test_a_gpu_is_taken_when_there_is_one(monkeypatch):
    monkeypatch.setattr(devices.sys, "platform", "linux")
    for driver, found, expected in (
        (True, True, "cuda"),
        (True, False, "cpu"),
        (False, True, "cpu"),
    ):
        monkeypatch.setattr(devices.shutil, "which", lambda _, there=driver: there or None)
        monkeypatch.setattr(devices, "is_here", lambda _, found=found: found)
        assert devices._own_device.__wrapped__("auto") == expected

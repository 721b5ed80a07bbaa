import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from samples import SMALL_CONFIG, write_tag_folders

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """No test touches the user's cache or records."""
    os.environ["MKLVISION_DEVICE"] = "cpu"  # test_devices.py tries any GPU
    os.environ["MKLVISION_DATA"] = str(tmp_path_factory.mktemp("data"))
    os.environ["MKLVISION_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MKLVISION_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real samples in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """Three tags with twelve pictures each, and six others each for testing."""
    root = tmp_path_factory.mktemp("folders")
    write_tag_folders(root / "train", 12, seed=0)
    write_tag_folders(root / "val", 6, seed=1)
    return root


@pytest.fixture(scope="session")
def small_config(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "small.toml"
    path.write_text(SMALL_CONFIG)
    return path


@pytest.fixture(scope="session")
def model_file(session_cache, folders, small_config, tmp_path_factory):
    from mklvision import Tagger

    path = tmp_path_factory.mktemp("model") / "model.mklv"
    Tagger.train(folders, small_config).save(path)
    return path


@pytest.fixture(scope="session")
def tiny_network(tmp_path_factory):
    """A DINOv2 of four narrow layers with random weights, saved as the hub saves one."""
    rng, width = np.random.default_rng(0), 128
    shapes = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.position_embeddings": (1, 1 + 8 * 8, width),
        "embeddings.patch_embeddings.projection.weight": (width, 3, 14, 14),
        "embeddings.patch_embeddings.projection.bias": (width,),
    }
    norms = ["layernorm"]
    for layer in (f"encoder.layer.{i}." for i in range(4)):
        linear = {f"attention.attention.{n}": (width, width) for n in ("query", "key", "value")}
        linear["attention.output.dense"] = (width, width)
        linear |= {"mlp.fc1": (4 * width, width), "mlp.fc2": (width, 4 * width)}
        for name, shape in linear.items():
            shapes |= {f"{layer}{name}.weight": shape, f"{layer}{name}.bias": shape[:1]}
        shapes |= {f"{layer}layer_scale{k}.lambda1": (width,) for k in (1, 2)}
        norms += [layer + "norm1", layer + "norm2"]
    shapes |= {f"{norm}.{part}": (width,) for norm in norms for part in ("weight", "bias")}
    weights = {
        name: rng.normal(
            name.endswith(("lambda1", "norm.weight", "norm1.weight", "norm2.weight")), 0.08, shape
        ).astype(np.float32)
        for name, shape in shapes.items()
    }
    folder = tmp_path_factory.mktemp("network")
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    layout = {
        "model_type": "dinov2",
        "patch_size": 14,
        "hidden_size": width,
        "num_attention_heads": 2,
    }
    (folder / "config.json").write_text(json.dumps(layout))
    return folder


@pytest.fixture(scope="session")
def maps_file(session_cache, folders, tiny_network, tmp_path_factory):
    """A model that locates. Its boxes mean nothing, but differ from picture to picture."""
    from mklvision import Box, Tagger, read_dataset

    folder, dataset = tmp_path_factory.mktemp("maps-model"), read_dataset(folders)
    (folder / "c.toml").write_text(
        f"network = {{ name = '{tiny_network}', tokens = 36 }}\n"
        "vocabularies = { tokens.words = 16, coarse = { words = 8, dimensions = 16 } }\n"
    )
    boxes = [[Box(path.parent.name, 0.1, 0.2, 0.5, 0.9)] for path in dataset.pictures]
    Tagger.train(dataset.with_boxes(boxes), folder / "c.toml").save(folder / "model.mklv")
    return folder / "model.mklv"


@pytest.fixture(scope="session")
def tiny_image_text(tmp_path_factory):
    """A small SigLIP 2 with random weights, so its words mean nothing."""
    from tiny_siglip import write_siglip

    return write_siglip(tmp_path_factory.mktemp("image-text"))


@pytest.fixture(scope="session")
def named_config(tiny_network, tiny_image_text, tmp_path_factory):
    """The default preset, with tiny networks."""
    path = tmp_path_factory.mktemp("config") / "named.toml"
    path.write_text(f"""
extends = "default"
network = {{ name = '{tiny_network}', tokens = 36 }}
image_text.name = '{tiny_image_text}'
normal = {{ tokens = 36, synthetic = 24 }}
vocabularies.tokens.words = 32
vocabularies.coarse = {{ words = 8, dimensions = 16 }}
""")
    return path


@pytest.fixture(scope="session")
def real_networks(session_cache):
    """The default preset's settings, with its networks converted into the session's cache."""
    from mklvision import MklvisionError, load_config
    from mklvision.views.networks import load_network, load_text_tower
    from mklvision.views.networks.hub import folder_of

    config = load_config()
    try:
        for network in config.networks.values():
            folder_of(network)
    except MklvisionError as error:
        if os.environ.get("MKLVISION_TEST_REQUIRE_HUB"):
            raise
        pytest.skip(f"needs the Hugging Face hub: {str(error).partition('. ')[0]}")
    load_network(config.network)
    load_network(config.image_text)
    load_text_tower(config.image_text)
    return config


@pytest.fixture
def empty_records(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MKLVISION_DATA", str(folder := tmp_path_factory.mktemp("records")))
    return folder


@pytest.fixture(scope="session")
def tagger(model_file):
    from mklvision import Tagger

    return Tagger.load(model_file)


@pytest.fixture
def run(monkeypatch, capsys):
    """The command, in this process."""
    from mklapps.cli import main

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["mklvision", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        output = capsys.readouterr()
        assert stop.value.code == status, output.err
        return output

    return run

"""Pretrained networks as sources of local features. Each is converted once, into the cache."""

import logging
import threading
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from mklkernels.arrays import Floats
from mklvision.base.cache import cache_folder, key_of
from mklvision.base.errors import MklvisionError
from mklvision.base.files import replacing
from mklvision.base.settings import AnyNetwork, ImageTextSettings, NetworkSettings
from mklvision.pictures.decoding import Pixels
from mklvision.views.features import LocalFeatures
from mklvision.views.networks.hub import load_weights
from mklvision.views.networks.runtime import ImageTower, Network, Runner, TextTower
from mklvision.views.registry import VIEWS_VERSION

logger = logging.getLogger(__name__)

Running = TypeVar("Running", bound=Runner)

_loading = threading.Lock()


class Converted(NamedTuple):
    """All that it takes to run a network."""

    graph: bytes
    positions: Floats


_provided: dict[str, Converted] = {}


def network_tokens(pixels: Pixels, settings: NetworkSettings) -> LocalFeatures:
    with _loading:
        network = load_network(settings)
    return network.describe(pixels, settings.tokens)


def region_embeddings(pixels: Pixels, settings: ImageTextSettings) -> LocalFeatures:
    with _loading:
        tower = load_image_tower(settings)
    return tower.describe(pixels)


def provide(settings: AnyNetwork, network: Converted) -> None:
    """Have this process use a network that came with a model or a job, not the cache or hub."""
    _provided.setdefault(_stem(settings).name, network)


def converted(settings: AnyNetwork) -> Converted:
    """Return a network for pictures, ready to be sent elsewhere."""
    return _obtain(settings, Network if isinstance(settings, NetworkSettings) else ImageTower)[1]


@lru_cache(2)
def load_network(settings: NetworkSettings) -> Network:
    return _obtain(settings, Network)[0]


@lru_cache(2)
def load_image_tower(settings: ImageTextSettings) -> ImageTower:
    return _obtain(settings, ImageTower)[0]


@lru_cache(1)
def load_text_tower(settings: ImageTextSettings) -> TextTower:
    return _obtain(settings, TextTower)[0]


def _stem(settings: AnyNetwork, text: bool = False) -> Path:
    options = {"merge", "precision"} if text else {"tokens"}
    key = key_of(VIEWS_VERSION, settings.model_dump_json(exclude=options))
    return cache_folder() / "networks" / key


def _obtain(settings: AnyNetwork, runner: type[Running]) -> tuple[Running, Converted]:
    stem = _stem(settings, text := runner is TextTower)
    file = stem.with_suffix(".npz")  # an archive, for its checksums
    try:
        if (found := _provided.get(stem.name)) is None:
            with np.load(file) as stored:
                found = Converted(stored["graph"].tobytes(), stored["positions"])
        return runner(*found), found
    except Exception:  # absent or damaged; onnxruntime's errors share no base class
        from mklvision.views.networks.convert import convert, convert_text_tower

    weights = load_weights(settings, text)
    part = "text tower of" if text else "network"
    logger.info(f"Converting the {part} {settings.name}. This is done once.")
    made = Converted(*(convert_text_tower if text else convert)(weights, settings))
    del weights
    try:
        stem.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as path, path.open("wb") as archive:
            np.savez(archive, graph=np.frombuffer(made.graph, np.uint8), positions=made.positions)
    except (OSError, MklvisionError) as error:
        logger.warning(f"The converted network could not be kept in the cache: {error}")
    return runner(*made), made

"""The pretrained network as a source of local features. It is converted once, into the cache."""

import logging
import threading
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mklkernels.arrays import Floats
from mklvision.base.cache import cache_folder, key_of
from mklvision.base.errors import MklvisionError
from mklvision.base.files import replacing
from mklvision.base.settings import NetworkSettings
from mklvision.pictures.decoding import Pixels
from mklvision.views.features import LocalFeatures
from mklvision.views.networks.hub import load_weights
from mklvision.views.networks.runtime import Network
from mklvision.views.registry import VIEWS_VERSION

logger = logging.getLogger(__name__)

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


def provide(settings: NetworkSettings, network: Converted) -> None:
    """Have this process use a network that came with a model or a job, not the cache or hub."""
    _provided.setdefault(_stem(settings).name, network)


def converted(settings: NetworkSettings) -> Converted:
    """Return the network, ready to be sent elsewhere."""
    return _obtain(settings)[1]


@lru_cache(2)
def load_network(settings: NetworkSettings) -> Network:
    return _obtain(settings)[0]


def _stem(settings: NetworkSettings) -> Path:
    key = key_of(VIEWS_VERSION, settings.model_dump_json(exclude={"tokens"}))
    return cache_folder() / "networks" / key


def _obtain(settings: NetworkSettings) -> tuple[Network, Converted]:
    stem = _stem(settings)
    file = stem.with_suffix(".npz")  # an archive, for its checksums
    try:
        if (found := _provided.get(stem.name)) is None:
            with np.load(file) as stored:
                found = Converted(stored["graph"].tobytes(), stored["positions"])
        return Network(*found), found
    except Exception:  # absent or damaged; onnxruntime's errors share no base class
        from mklvision.views.networks.convert import convert, patch_positions

    weights = load_weights(settings)
    logger.info(f"Converting the network {settings.name}. This is done once.")
    made = Converted(convert(weights, settings), patch_positions(weights))
    try:
        stem.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as path, path.open("wb") as archive:
            np.savez(archive, graph=np.frombuffer(made.graph, np.uint8), positions=made.positions)
    except (OSError, MklvisionError) as error:
        logger.warning(f"The converted network could not be kept in the cache: {error}")
    return Network(*made), made

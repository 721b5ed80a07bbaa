"""The pretrained network as a source of local features. It is converted once, into the cache."""

import logging
import threading
from functools import lru_cache

import numpy as np

from mklvision.cache import cache_folder, key_of
from mklvision.config import NetworkSettings
from mklvision.errors import MklvisionError
from mklvision.files import replacing
from mklvision.images import Pixels
from mklvision.views import VIEWS_VERSION
from mklvision.views.features import Features
from mklvision.views.network.hub import load_weights
from mklvision.views.network.runtime import Network

logger = logging.getLogger(__name__)

_loading = threading.Lock()


def network_tokens(pixels: Pixels, settings: NetworkSettings) -> Features:
    with _loading:
        network = load_network(settings)
    return network.describe(pixels, settings.tokens)


@lru_cache(2)
def load_network(settings: NetworkSettings) -> Network:
    key = key_of(VIEWS_VERSION, settings.model_dump_json(exclude={"tokens"}))
    stem = cache_folder() / "networks" / key
    graph_file, positions_file = stem.with_suffix(".onnx"), stem.with_suffix(".npy")
    try:
        return Network(graph_file, np.load(positions_file))
    except Exception:  # absent or damaged; onnxruntime's errors share no base class
        from mklvision.views.network.convert import convert, patch_positions

    weights = load_weights(settings)
    logger.info(f"Converting the network {settings.name}. This is done once.")
    graph, positions = convert(weights, settings), patch_positions(weights)
    try:
        stem.parent.mkdir(parents=True, exist_ok=True)
        with replacing(graph_file) as path:
            path.write_bytes(graph)
        with replacing(positions_file) as path, path.open("wb") as file:
            np.save(file, positions)
    except (OSError, MklvisionError) as error:
        logger.warning(f"The converted network could not be kept in the cache: {error}")
    return Network(graph, positions)

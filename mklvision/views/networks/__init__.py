"""Pretrained networks as sources of local features. Each is converted once, into the cache."""

import logging
import threading
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mklkernels.arrays import Floats
from mklvision.base.cache import cache_folder, key_of
from mklvision.base.device import CPU
from mklvision.base.errors import MklvisionError
from mklvision.base.files import replacing
from mklvision.base.settings import AnyNetwork, ImageTextSettings, NetworkSettings
from mklvision.views.networks.hub import load_weights
from mklvision.views.networks.runtime import ImageTower, Network, PictureNetwork, TextTower
from mklvision.views.networks.session import OnnxSession, Session
from mklvision.views.registry import VIEWS_VERSION

logger = logging.getLogger(__name__)

_DINOV2_GRAPH = 2
"""Raise it when the graph's inputs or outputs change."""

_loading = threading.Lock()


class Converted(NamedTuple):
    """All that it takes to run a network."""

    graph: bytes
    positions: Floats


_provided: dict[str, Converted] = {}


def provide(settings: AnyNetwork, network: Converted) -> None:
    """Have this process use a network that came with a model or a job, not the cache or hub."""
    _provided.setdefault(_stem(settings).name, network)


def load_network(settings: AnyNetwork, device: str = CPU) -> PictureNetwork:
    """Return a network for pictures. It stays loaded, and threads may share it."""
    with _loading:
        return _load(settings, device)


@lru_cache(4)
def _load(settings: AnyNetwork, device: str) -> PictureNetwork:
    graph, positions = converted(settings)
    if device == CPU:
        session: Session = OnnxSession(graph)
    else:
        from mklvision.views.networks.torch_session import TorchSession

        session = TorchSession(graph, device, half=settings.precision != "float32")
    if isinstance(settings, NetworkSettings):
        return Network(session, positions, settings.tokens)
    return ImageTower(session)


@lru_cache(1)
def load_text_tower(settings: ImageTextSettings) -> TextTower:
    """It always runs on the processor, as each text passes it only once."""
    return TextTower(OnnxSession(converted(settings, text=True).graph))


def _stem(settings: AnyNetwork, text: bool = False) -> Path:
    options = {"merge", "precision"} if text else {"tokens"}
    version = [_DINOV2_GRAPH] if isinstance(settings, NetworkSettings) else []
    key = key_of(VIEWS_VERSION, settings.model_dump_json(exclude=options), *version)
    return cache_folder() / "networks" / key


def converted(settings: AnyNetwork, text: bool = False) -> Converted:
    """Return a network for pictures, or its `text` tower, ready to be run or sent elsewhere."""
    stem = _stem(settings, text)
    if stem.name in _provided:
        return _provided[stem.name]
    file = stem.with_suffix(".npz")  # an archive, for its checksums
    try:
        with np.load(file) as stored:
            return Converted(stored["graph"].tobytes(), stored["positions"])
    except Exception:  # absent or damaged; the errors of zipfile and NumPy share no base class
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
    return made

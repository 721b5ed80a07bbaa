"""Converting a network to int8, as far as its own float graph shows that to be harmless."""

import logging
from collections.abc import Callable

import numpy as np
import skimage.data

from mklkernels.arrays import Floats, unit_rows
from mklvision.base.settings import AnyNetwork, NetworkSettings
from mklvision.views.networks.dinov2 import Dinov2
from mklvision.views.networks.runtime import ImageTower, Network, PictureNetwork
from mklvision.views.networks.session import OnnxSession
from mklvision.views.networks.siglip import SiglipImage, SiglipText
from mklvision.views.networks.transformer import Smoothing, Weights

logger = logging.getLogger(__name__)

_LEAST_COSINE = {Dinov2: 0.985, SiglipImage: 0.98}  # small regions vary more than tokens do

_Builder = Dinov2 | SiglipImage


def convert(weights: Weights, settings: AnyNetwork) -> tuple[bytes, Floats]:
    """Return the ONNX graph of a network for pictures, and its position embeddings."""

    def build(int8: Smoothing, merge: bool = False) -> _Builder:
        if isinstance(settings, NetworkSettings):
            return Dinov2(weights, int8, merge, settings.depths)
        return SiglipImage(weights, int8, merge)

    int8 = _choose_int8_layers(build) if settings.precision == "int8" else {}
    graph = build(int8, settings.merge)
    return graph.serialise(), graph.positions


def convert_text_tower(weights: Weights, settings: AnyNetwork) -> tuple[bytes, Floats]:
    """Like `convert`. It stays in float, as each text passes it only once."""
    return SiglipText(weights).serialise(), np.zeros(0, np.float32)


def _runner(graph: _Builder, with_taps: bool = False) -> PictureNetwork:
    session = OnnxSession(graph.serialise(with_taps))
    return Network(session, graph.positions) if isinstance(graph, Dinov2) else ImageTower(session)


def _choose_int8_layers(build: Callable[[Smoothing], _Builder]) -> Smoothing:
    """Leave in float the layers whose inputs have the most extreme peaks, until the rest agree.

    One huge activation sets the int8 step for a whole input. A few layers of the larger networks
    have those, and in int8 they ruin every token.
    """
    exact = build({})
    tapped = _runner(exact, with_taps=True)
    peaks: Smoothing = {}
    crests = dict.fromkeys(exact.taps, 0.0)
    for photo in (skimage.data.astronaut(), skimage.data.coffee(), skimage.data.rocket()):
        for name, values in zip(exact.taps, tapped.run(photo)[:-1], strict=True):
            sizes = np.abs(values)
            peaks[name] = np.maximum(peaks.get(name, 0), sizes.max(axis=0))
            crests[name] = max(crests[name], float(sizes.max() / (sizes.mean() + 1e-12)))
    wanted = unit_rows(tapped.run(skimage.data.chelsea())[-1])
    del tapped, exact

    worst_first = sorted(crests, key=crests.__getitem__, reverse=True)
    for n_float in (0, 2, 4, 8, 16):
        graph = build(int8 := {name: peaks[name] for name in worst_first[n_float:]})
        found = _runner(graph).run(skimage.data.chelsea())[0]
        if np.vecdot(unit_rows(found), wanted).mean() >= _LEAST_COSINE[type(graph)]:
            return int8
    logger.warning("This network loses too much in int8, so it runs in float32, at half the speed.")
    return {}

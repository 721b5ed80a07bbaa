"""Converting a network to int8, as far as its own float graph shows that to be harmless."""

import logging

import numpy as np
import skimage.data

from mklkernels.arrays import Floats, unit_rows
from mklvision.base.settings import NetworkSettings
from mklvision.views.networks.graph import Dinov2, Smoothing, Weights
from mklvision.views.networks.runtime import Network

logger = logging.getLogger(__name__)

_LEAST_COSINE = 0.985
_TOKENS = 256


def convert(weights: Weights, settings: NetworkSettings) -> bytes:
    """Return the ONNX graph."""
    int8 = _choose_int8_layers(weights) if settings.precision == "int8" else {}
    return Dinov2(weights, int8, settings.merge).serialise()


def patch_positions(weights: Weights) -> Floats:
    return weights["embeddings.position_embeddings"][0, 1:]


def _choose_int8_layers(weights: Weights) -> Smoothing:
    """Leave in float the layers whose inputs have the most extreme peaks, until the rest agree.

    One huge activation sets the int8 step for a whole input. A few layers of the larger networks
    have those, and in int8 they ruin every token.
    """
    positions = patch_positions(weights)
    exact = Dinov2(weights, {}, merge=False)
    tapped = Network(exact.serialise(with_taps=True), positions)
    peaks: Smoothing = {}
    crests = dict.fromkeys(exact.taps, 0.0)
    for photo in (skimage.data.astronaut(), skimage.data.coffee(), skimage.data.rocket()):
        for name, values in zip(exact.taps, tapped.run(photo, _TOKENS), strict=True):
            sizes = np.abs(values)
            peaks[name] = np.maximum(peaks.get(name, 0), sizes.max(axis=0))
            crests[name] = max(crests[name], float(sizes.max() / (sizes.mean() + 1e-12)))
    del tapped

    def tokens(graph: Dinov2) -> Floats:
        network = Network(graph.serialise(), positions)
        return unit_rows(network.run(skimage.data.chelsea(), _TOKENS)[0])

    wanted = tokens(exact)
    worst_first = sorted(crests, key=crests.__getitem__, reverse=True)
    for n_float in (0, 2, 4, 8, 16):
        int8 = {name: peaks[name] for name in worst_first[n_float:]}
        cosine = np.vecdot(tokens(Dinov2(weights, int8, merge=False)), wanted).mean()
        if cosine >= _LEAST_COSINE:
            return int8
    logger.warning("This network loses too much in int8, so it runs in float32, at half the speed.")
    return {}

"""DINOv2 (Oquab et al., TMLR 2024) as an ONNX graph.

Inputs are `patches` (n, 588) as bytes, their `embeddings` (n, width), and `mass` (n + 1, 3): a
count of 1 and a position for each token. Outputs are the final tokens, class token first, their
mass, and what each merge chose. With `depths`, nothing is merged, and a token is those after each
of these shares of the layers, side by side.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from onnx import TensorProto

from mklvision.views.networks.transformer import LayerNames, Smoothing, Transformer, Weights

_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


class Dinov2(Transformer):
    names = LayerNames(
        "encoder.layer.{}.",
        "norm1",
        ("attention.attention.query", "attention.attention.key", "attention.attention.value"),
        "attention.output.dense",
        "norm2",
        ("layer_scale1.lambda1", "layer_scale2.lambda1"),
    )

    def __init__(
        self, weights: Weights, int8: Smoothing, merge: bool, depths: Sequence[float] = ()
    ) -> None:
        super().__init__(weights, int8)
        graph, table = self._graph, weights["embeddings.position_embeddings"][0]
        self.positions = table[1:]
        self.inputs = [
            ("patches", TensorProto.UINT8, ["n", 588]),
            ("embeddings", TensorProto.FLOAT, ["n", self.width]),
            ("mass", TensorProto.FLOAT, ["tokens", 3]),
        ]
        patches = self._embed_patches("embeddings.patch_embeddings.projection", _MEAN, _DEVIATION)
        first = weights["embeddings.cls_token"][0] + table[:1]
        x = graph("Concat", first, graph("Add", patches, "embeddings"), axis=0)
        ends, mass, normed = [round(self.depth * d) for d in sorted(depths or [1])], "mass", []
        for start, end in pairwise([0, *ends]):
            x, mass = self._encode(x, mass, merge and not depths, range(start, end))
            normed.append(self._norm(x, "layernorm"))
        tokens = graph("Concat", *normed, axis=1) if normed[1:] else normed[0]
        self.outputs = [tokens, graph("Identity", mass)]

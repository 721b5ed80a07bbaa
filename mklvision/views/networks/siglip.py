"""The two towers of SigLIP 2 (Tschannen et al., 2025) as ONNX graphs.

They embed pictures and texts in one space, where a picture lies near the words that describe it.
"""

import numpy as np
from onnx import TensorProto

from mklvision.views.networks.transformer import HEAD, LayerNames, Smoothing, Transformer, Weights

_HALF = np.full(3, 0.5, np.float32)


class _Tower(Transformer):
    names = LayerNames(
        "encoder.layers.{}.",
        "layer_norm1",
        ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
        "self_attn.out_proj",
        "layer_norm2",
    )
    tanh_gelu = True


class SiglipImage(_Tower):
    """Gives an embedding for each region: the network's pooling head, run on its patches alone.

    Inputs are `patches` (n, 768) as bytes, and `mass` (n, n_regions): 1 where a patch lies in a
    region. The first region is the whole picture.
    """

    outliers = 64

    def __init__(self, weights: Weights, int8: Smoothing, merge: bool) -> None:
        super().__init__(weights, int8)
        self.positions = weights["embeddings.position_embedding.weight"]
        n = len(self.positions)
        self.inputs = [
            ("patches", TensorProto.UINT8, [n, 768]),
            ("mass", TensorProto.FLOAT, [n, "regions"]),
        ]
        patches = self._embed_patches("embeddings.patch_embedding", _HALF, _HALF)
        x, mass = self._encode(self._graph("Add", patches, self.positions), "mass", merge)
        pooled = self._pool(self._norm(x, "post_layernorm"), mass)
        change = self._feed_forward(pooled, "head.", "layernorm", np.ones(self.width, np.float32))
        self.outputs = [self._graph("Add", pooled, change)]

    def _pool(self, x: str, mass: str) -> str:
        """The query is a constant, so each head's logits are linear in the tokens."""
        graph, weights, heads = self._graph, self._weights, self.width // HEAD
        queries, keys, values = np.split(weights["head.attention.in_proj_weight"], 3)
        query_bias, _, value_bias = np.split(weights["head.attention.in_proj_bias"], 3)
        query = (queries @ weights["head.probe"].ravel() + query_bias) / np.float32(HEAD**0.5)
        to_logits = (query[:, None] * keys).reshape(heads, HEAD, -1).sum(axis=1)
        logits = graph("Unsqueeze", graph("Gemm", to_logits, x, transB=1), (1,))
        shares = graph("Softmax", graph("Add", logits, graph("Transpose", graph("Log", mass))))
        by_head = graph("Reshape", self._linear(x, values, value_bias, False), (-1, heads, HEAD))
        pooled = graph("MatMul", shares, graph("Transpose", by_head, perm=(1, 0, 2)))
        pooled = graph("Reshape", graph("Transpose", pooled, perm=(1, 0, 2)), (-1, self.width))
        return self._linear(pooled, *self._affine("head.attention.out_proj"), False)


class SiglipText(_Tower):
    """Gives a text's embedding, from the input `pieces`: its rows of the table of word pieces."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights, {})
        graph, positions = self._graph, weights["embeddings.position_embedding.weight"]
        self.inputs = [("pieces", TensorProto.FLOAT, list(positions.shape))]
        x, _ = self._encode(graph("Add", "pieces", positions))
        last = self._norm(graph.rows(x, (-1,)), "final_layer_norm")
        self.outputs = [self._linear(last, *self._affine("head"), False)]

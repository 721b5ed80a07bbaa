"""DINOv2 (Oquab et al., TMLR 2024) written as an ONNX graph for one picture.

Inputs are `patches` (n, 588) as bytes, their `embeddings` (n, width), and `mass` (n + 1, 3): a
count of 1 and a position for each token. Outputs are the final tokens, class token first, and their
mass. There is no batch axis, because int8 scales are taken over a whole input, and one picture must
not change another's result.

Token merging (Bolya et al., ICLR 2023) joins the most alike eighth of the tokens at each of four
depths. Likeness is that of the tokens themselves: the paper's attention keys disturb DINOv2's
visual words more than twice as much. Merging in the first layers costs more accuracy than it saves.
"""

from functools import partial
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from mklkernels.arrays import Floats

Weights = dict[str, Floats]
Smoothing = dict[str, Floats]
"""For each layer that is to run in int8, the largest input seen in each channel."""

_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_END = 2**31
# AVX2 adds pairs of 8-bit products in 16 bits, which weights of the full 8 bits would overflow.
_LARGEST_WEIGHT = 63


class _Graph:
    """`graph("Add", a, b)` adds a node and returns its output's name. Arrays become constants."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, op: str, *inputs: Any, n_outputs: int = 1, **attributes: Any) -> str:
        domain, _, op = op.rpartition(".")
        outputs = [f"node{len(self.nodes)}.{k}" for k in range(n_outputs)]
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        self.nodes.append(helper.make_node(op, names, outputs, domain=domain, **attributes))
        return outputs[-1]

    def rows(self, x: str, start: Any, stop: Any = (_END,), step: int = 1) -> str:
        return self("Slice", x, start, stop, (0,), (step,))

    def _constant(self, value: Any) -> str:
        array = np.array(value, np.int64) if isinstance(value, tuple) else value
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return str(self.constants[-1].name)


class Dinov2:
    """Builds the graph. `taps` then names the input of each layer that could run in int8."""

    def __init__(self, weights: Weights, int8: Smoothing, merge: bool) -> None:
        self._weights, self._int8 = weights, int8
        self._graph = graph = _Graph()
        self._width = len(weights["layernorm.weight"])
        self.taps: dict[str, str] = {}
        depth = sum(name.endswith("norm1.weight") for name in weights)
        merging = {depth * k // 12 for k in (3, 5, 7, 9)} if merge else set()

        x, mass, merged = self._embed(), "mass", False
        eighth = graph("Div", graph("Shape", "patches", end=1), (8,))
        for layer in range(depth):
            prefix = f"encoder.layer.{layer}."
            x = graph("Add", x, self._attend(x, prefix, mass if merged else None))
            if layer in merging:
                (x, mass), merged = self._merge(x, mass, eighth), True
            (hidden,) = self._normed_linear(x, prefix + "norm2", [prefix + "mlp.fc1"])
            hidden = graph("com.microsoft.FastGelu" if int8 else "com.microsoft.Gelu", hidden)
            x = graph("Add", x, self._scaled_linear(hidden, prefix, "mlp.fc2", "layer_scale2"))
        self._outputs = [self._norm(x, "layernorm", np.float32(1)), graph("Identity", mass)]

    def serialise(self, with_taps: bool = False) -> bytes:
        describe = helper.make_tensor_value_info
        inputs = [
            describe("patches", TensorProto.UINT8, ["n", 588]),
            describe("embeddings", TensorProto.FLOAT, ["n", self._width]),
            describe("mass", TensorProto.FLOAT, ["tokens", 3]),
        ]
        names = list(self.taps.values()) if with_taps else self._outputs
        outputs = [describe(name, TensorProto.FLOAT, None) for name in names]
        graph = helper.make_graph(
            self._graph.nodes, "dinov2", inputs, outputs, self._graph.constants
        )
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
        )

    def _embed(self) -> str:
        graph, weights = self._graph, self._weights
        kernel = weights["embeddings.patch_embeddings.projection.weight"].transpose(0, 2, 3, 1)
        pixels = graph(
            "Sub", graph("Cast", "patches", to=TensorProto.FLOAT), np.tile(255 * _MEAN, 196)
        )
        matrix = (kernel / (255 * _DEVIATION)).reshape(self._width, -1)
        bias = weights["embeddings.patch_embeddings.projection.bias"]
        patches = graph("Add", self._linear(pixels, matrix, bias, int8=False), "embeddings")
        first = (
            weights["embeddings.cls_token"][0] + weights["embeddings.position_embeddings"][0, :1]
        )
        return graph("Concat", first, patches, axis=0)

    def _attend(self, x: str, prefix: str, mass: str | None) -> str:
        graph = self._graph
        layers = [f"{prefix}attention.attention.{name}" for name in ("query", "key", "value")]
        inputs = [
            graph("Unsqueeze", y, (0,)) for y in self._normed_linear(x, prefix + "norm1", layers)
        ]
        if mass is not None:  # a merged token draws the attention of all the patches in it
            n = graph("Shape", mass, end=1)
            counts = graph("Transpose", graph("Slice", mass, (0,), (1,), (1,)))
            inputs += [
                "",
                "",
                graph("Expand", graph("Log", counts), graph("Concat", (1, 1), n, n, axis=0)),
            ]
        heads = graph("com.microsoft.MultiHeadAttention", *inputs, num_heads=self._width // 64)
        heads = graph("Squeeze", heads, (0,))
        return self._scaled_linear(heads, prefix, "attention.output.dense", "layer_scale1")

    def _merge(self, x: str, mass: str, count: str) -> tuple[str, str]:
        """Average each of `count` even tokens into the odd token that is most like it."""
        graph = self._graph
        even = partial(graph.rows, start=(2,), step=2)
        odd = partial(graph.rows, start=(1,), step=2)
        directions = graph("LpNormalization", x, axis=1)
        similarity = graph("Gemm", even(directions), odd(directions), transB=1)
        best = graph("ReduceMax", similarity, (1,), keepdims=0)
        order = graph("TopK", best, graph("Shape", best), n_outputs=2)
        leaving, staying = graph.rows(order, (0,), count), graph.rows(order, count)
        targets = graph("Gather", graph("ArgMax", similarity, axis=1), leaving)

        def summed(y: str) -> str:
            evens = even(y)
            joined = graph(
                "ScatterND", odd(y), targets, graph("Gather", evens, leaving), reduction="add"
            )
            first = graph.rows(y, (0,), (1,))
            return graph("Concat", first, graph("Gather", evens, staying), joined, axis=0)

        x = summed(graph("Mul", x, graph("Slice", mass, (0,), (1,), (1,))))
        mass = summed(mass)
        return graph("Div", x, graph("Slice", mass, (0,), (1,), (1,))), mass

    def _normed_linear(self, x: str, norm: str, layers: list[str]) -> list[str]:
        """Apply layers to normed tokens, with outlying channels' range moved into the weights.

        That is SmoothQuant (Xiao et al., ICML 2023). It costs nothing, as the norm scales anyway.
        """
        matrices = [self._weights[name + ".weight"] for name in layers]
        shift: Any = np.float32(1)
        if norm in self._int8:
            largest = np.abs(np.concatenate(matrices)).max(axis=0)
            shift = np.sqrt(np.maximum(self._int8[norm], 1e-5) / np.maximum(largest, 1e-5))
        self.taps[norm] = normed = self._norm(x, norm, shift)
        return [
            self._linear(normed, matrix * shift, self._weights[name + ".bias"], norm in self._int8)
            for name, matrix in zip(layers, matrices, strict=True)
        ]

    def _scaled_linear(self, x: str, prefix: str, layer: str, layer_scale: str) -> str:
        name, scale = prefix + layer, self._weights[f"{prefix}{layer_scale}.lambda1"]
        self.taps[name] = x
        matrix, bias = self._weights[name + ".weight"], self._weights[name + ".bias"]
        return self._linear(x, matrix * scale[:, None], bias * scale, name in self._int8)

    def _norm(self, x: str, name: str, divisor: Any) -> str:
        scale, bias = (self._weights[f"{name}.{part}"] / divisor for part in ("weight", "bias"))
        return self._graph("LayerNormalization", x, scale, bias, epsilon=1e-6)

    def _linear(self, x: str, matrix: Floats, bias: Floats, int8: bool) -> str:
        if not int8:
            return self._graph("Gemm", x, matrix, bias, transB=1)
        steps = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / _LARGEST_WEIGHT
        rounded = np.rint(matrix.T / steps).astype(np.int8)
        zeros = np.zeros(len(steps), np.int8)
        return self._graph("com.microsoft.DynamicQuantizeMatMul", x, rounded, steps, zeros, bias)

"""A transformer's layers, written as an ONNX graph for one picture or one text.

There is no batch axis, because int8 scales are taken over a whole input, and one picture must not
change another's result.

Token merging (Bolya et al., ICLR 2023) joins the most alike eighth of the tokens at each of four
depths. Likeness is that of the tokens themselves: the paper's attention keys disturb DINOv2's
visual words more than twice as much. Merging in the first layers costs more accuracy than it saves.
A token's `mass` is a row that is summed when tokens merge, and starts with its count of patches.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from mklkernels.arrays import Floats

Weights = dict[str, Floats]
Smoothing = dict[str, Floats]
"""For each layer that is to run in int8, the largest input seen in each channel."""

HEAD = 64
"""The width of an attention head."""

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


def expose_merges(graph: GraphProto) -> None:
    """Add two outputs for each merge: the even tokens in order of leaving, and their targets."""
    choices = [node.output[-1] for node in graph.node if node.op_type in ("TopK", "ArgMax")]
    graph.output.extend(helper.make_tensor_value_info(c, TensorProto.INT64, None) for c in choices)


class LayerNames(NamedTuple):
    """What a checkpoint calls the parts of a layer."""

    prefix: str
    """With {} for the layer's number."""
    first_norm: str
    query_key_value: tuple[str, str, str]
    output: str
    second_norm: str
    scales: tuple[str, str] | None = None


class Transformer:
    """Builds a graph. A subclass adds its `inputs` and `outputs` around `_encode`.

    `taps` then names the input of each layer that could run in int8.
    """

    names: LayerNames
    tanh_gelu = False
    outliers = 0
    """How many hidden neurons of each layer stay in float: those with the highest peaks."""
    inputs: list[tuple[str, int, list[int | str]]]
    outputs: list[str]

    def __init__(self, weights: Weights, int8: Smoothing) -> None:
        self._weights, self._int8, self._graph = weights, int8, _Graph()
        self.width = len(weights[f"{self.names.prefix.format(0)}{self.names.first_norm}.weight"])
        self.taps: dict[str, str] = {}
        self.depth = sum(name.endswith(f".{self.names.first_norm}.weight") for name in weights)

    def serialise(self, with_taps: bool = False) -> bytes:
        describe = helper.make_tensor_value_info
        inputs = [describe(*each) for each in self.inputs]
        names = [*self.taps.values(), self.outputs[0]] if with_taps else self.outputs
        outputs = [describe(name, TensorProto.FLOAT, None) for name in names]
        graph = helper.make_graph(
            self._graph.nodes, type(self).__name__, inputs, outputs, self._graph.constants
        )
        expose_merges(graph)
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
        )

    def _encode(
        self, x: str, mass: str = "", merge: bool = False, layers: range | None = None
    ) -> tuple[str, str]:
        """Return the tokens after the layers, and their mass. The first token is never merged."""
        graph, names, merged = self._graph, self.names, False
        merging = {self.depth * k // 12 for k in (3, 5, 7, 9)} if merge else set()
        eighth = graph("Div", graph("Shape", "patches", end=1), (8,)) if merge else ""
        for layer in range(self.depth) if layers is None else layers:
            prefix = names.prefix.format(layer)
            first, second = (
                (self._weights[prefix + name] for name in names.scales)
                if names.scales
                else np.ones((2, self.width), np.float32)
            )
            x = graph("Add", x, self._attend(x, prefix, first, mass if merged else None))
            if layer in merging:
                (x, mass), merged = self._merge(x, mass, eighth), True
            x = graph("Add", x, self._feed_forward(x, prefix, names.second_norm, second))
        return x, mass

    def _attend(self, x: str, prefix: str, scale: Floats, mass: str | None) -> str:
        graph, norm = self._graph, prefix + self.names.first_norm
        layers = [self._affine(prefix + name) for name in self.names.query_key_value]
        normed, shift = self._smoothed_norm(x, norm, [matrix for matrix, _ in layers])
        inputs = [
            graph("Unsqueeze", self._linear(normed, matrix * shift, bias, norm in self._int8), (0,))
            for matrix, bias in layers
        ]
        if mass is not None:  # a merged token draws the attention of all the patches in it
            n = graph("Shape", mass, end=1)
            counts = graph("Transpose", graph("Slice", mass, (0,), (1,), (1,)))
            inputs += [
                "",
                "",
                graph("Expand", graph("Log", counts), graph("Concat", (1, 1), n, n, axis=0)),
            ]
        heads = graph("com.microsoft.MultiHeadAttention", *inputs, num_heads=self.width // HEAD)
        name = prefix + self.names.output
        self.taps[name] = heads = graph("Squeeze", heads, (0,))
        matrix, bias = self._affine(name)
        return self._linear(heads, matrix * scale[:, None], bias * scale, name in self._int8)

    def _feed_forward(self, x: str, prefix: str, norm: str, scale: Floats) -> str:
        """A few neurons may fire a thousand times as hard as the rest, which int8 cannot span."""
        graph, norm, name = self._graph, prefix + norm, prefix + "mlp.fc2"
        (up, up_bias), (down, bias) = self._affine(prefix + "mlp.fc1"), self._affine(name)
        normed, shift = self._smoothed_norm(x, norm, [up])
        gelu = "com.microsoft.FastGelu" if self._int8 or self.tanh_gelu else "com.microsoft.Gelu"

        def fire(neurons: Any, int8: bool) -> str:
            return graph(gelu, self._linear(normed, up[neurons] * shift, up_bias[neurons], int8))

        down, bias = down * scale[:, None], bias * scale
        if name not in self._int8 or not self.outliers:
            self.taps[name] = hidden = fire(slice(None), norm in self._int8)
            return self._linear(hidden, down, bias, name in self._int8)
        wild, tame = np.split(np.argsort(-self._int8[name]), [self.outliers])
        return graph(
            "Add",
            self._linear(fire(tame, norm in self._int8), down[:, tame], bias, True),
            self._linear(fire(wild, False), down[:, wild], 0 * bias, False),
        )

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

    def _smoothed_norm(self, x: str, norm: str, matrices: list[Floats]) -> tuple[str, Any]:
        """Return normed tokens with outlying channels shrunk, and the factors that undo that.

        That is SmoothQuant (Xiao et al., ICML 2023). It costs nothing, as the norm scales anyway.
        """
        shift: Any = np.float32(1)
        if norm in self._int8:
            largest = np.abs(np.concatenate(matrices)).max(axis=0)
            shift = np.sqrt(np.maximum(self._int8[norm], 1e-5) / np.maximum(largest, 1e-5))
        self.taps[norm] = self._norm(x, norm, shift)
        return self.taps[norm], shift

    def _affine(self, name: str) -> tuple[Floats, Floats]:
        return self._weights[name + ".weight"], self._weights[name + ".bias"]

    def _embed_patches(self, name: str, mean: Floats, deviation: Floats) -> str:
        """Return the tokens of the input `patches`: rows of RGB bytes."""
        graph, (kernel, bias) = self._graph, self._affine(name)
        middle = np.tile(255 * mean, kernel[0, 0].size)
        pixels = graph("Sub", graph("Cast", "patches", to=TensorProto.FLOAT), middle)
        matrix = (kernel.transpose(0, 2, 3, 1) / (255 * deviation)).reshape(self.width, -1)
        return self._linear(pixels, matrix, bias, int8=False)

    def _norm(self, x: str, name: str, divisor: Any = 1) -> str:
        scale, bias = (self._weights[f"{name}.{part}"] / divisor for part in ("weight", "bias"))
        return self._graph("LayerNormalization", x, scale, bias, epsilon=1e-6)

    def _linear(self, x: str, matrix: Floats, bias: Floats, int8: bool) -> str:
        if not int8:
            return self._graph("Gemm", x, matrix, bias, transB=1)
        steps = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / _LARGEST_WEIGHT
        rounded = np.rint(matrix.T / steps).astype(np.int8)
        zeros = np.zeros(len(steps), np.int8)
        return self._graph("com.microsoft.DynamicQuantizeMatMul", x, rounded, steps, zeros, bias)

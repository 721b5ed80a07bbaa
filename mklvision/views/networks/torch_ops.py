"""The ONNX operators that our graphs use, on torch, for a batch of pictures at once.

A graph is written for one picture. Here every tensor has one more axis in front, for the batch; a
constant's has length 1. So an operator's axis k is the tensor's axis k + 1. Sizes and indices that
are the same for the whole batch are tuples of numbers, and cost the GPU nothing.
"""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Numbers = tuple[int, ...]


def _elementwise(function: Callable[[Any, Any], Any]) -> Callable[[Tensor, Tensor], Tensor]:
    def apply(a: Tensor, b: Tensor) -> Tensor:
        while a.ndim != b.ndim:
            a, b = (a[:, None], b) if a.ndim < b.ndim else (a, b[:, None])
        result: Tensor = function(a, b)
        return result

    return apply


def _divide(a: Any, b: Any) -> Tensor | Numbers:
    return (a[0] // b[0],) if isinstance(a, tuple) else _elementwise(operator.truediv)(a, b)


def _concatenate(*parts: Any, axis: int) -> Tensor | Numbers:
    if isinstance(parts[0], tuple):
        return sum(parts, ())
    size = max(map(len, parts))
    return torch.cat([part.expand(size, *part.shape[1:]) for part in parts], axis + 1)


def _slice(x: Tensor, start: Numbers, stop: Numbers, axis: Numbers, step: Numbers = (1,)) -> Tensor:
    return x[(slice(None),) * (axis[0] + 1) + (slice(start[0], stop[0], step[0]),)]


def _transpose(x: Tensor, perm: Numbers = (1, 0)) -> Tensor:
    return x.permute(0, *(axis + 1 for axis in perm))


def _gemm(a: Tensor, b: Tensor, bias: Tensor | None = None, *, transB: int) -> Tensor:
    return a @ b.mT if bias is None else functional.linear(a, b[0], bias[0])


def _layer_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], scale[0], bias[0], epsilon)


def _attention(
    query: Tensor, key: Tensor, value: Tensor,
    _bias: None = None, _padding: None = None, logits: Tensor | None = None, *, num_heads: int,
) -> Tensor:  # fmt: skip
    q, k, v = (x[:, 0].unflatten(2, (num_heads, -1)).transpose(1, 2) for x in (query, key, value))
    heads = functional.scaled_dot_product_attention(
        q, k, v, None if logits is None else logits[:, 0]
    )
    return heads.transpose(1, 2).flatten(2)[:, None]


def _for_whole_rows(rows: Tensor, x: Tensor) -> Tensor:
    return rows.view(len(rows), -1, 1).expand(-1, -1, x.shape[2])


def _gather(x: Tensor, rows: Tensor) -> Tensor:
    return x.gather(1, _for_whole_rows(rows, x))


def _add_to_rows(x: Tensor, rows: Tensor, values: Tensor, *, reduction: str) -> Tensor:
    """As a matrix product: scattering would add in another order every time."""
    targets = torch.arange(x.shape[1], device=x.device)[:, None] == rows.mT
    return torch.baddbmm(x, targets.to(x.dtype), values)


def _largest_first(x: Tensor, count: Numbers) -> Tensor:
    return x.argsort(dim=-1, descending=True, stable=True)[..., : count[0]]


OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": _elementwise(operator.add),
    "Sub": _elementwise(operator.sub),
    "Mul": _elementwise(operator.mul),
    "Div": _divide,
    "Log": torch.log,
    "Gelu": functional.gelu,
    "FastGelu": lambda x: functional.gelu(x, approximate="tanh"),
    "Softmax": lambda x: x.softmax(-1),
    "Gemm": _gemm,
    "MatMul": torch.matmul,
    "LayerNormalization": _layer_norm,
    "LpNormalization": lambda x, axis: functional.normalize(x, dim=axis + 1),
    "MultiHeadAttention": _attention,
    "ReduceMax": lambda x, axes, keepdims: x.amax(axes[0] + 1, bool(keepdims)),
    "ArgMax": lambda x, axis: x.argmax(axis + 1, keepdim=True),
    "TopK": _largest_first,
    "Gather": _gather,
    "ScatterND": _add_to_rows,
    "Cast": lambda x, to: x,  # inputs are floats from the start
    "Identity": lambda x: x,
    "Shape": lambda x, end=None: tuple(x.shape[1:][:end]),
    "Concat": _concatenate,
    "Slice": _slice,
    "Transpose": _transpose,
    "Reshape": lambda x, shape: x.reshape(len(x), *shape),
    "Expand": lambda x, shape: x.view(
        len(x), *[1] * (len(shape) + 1 - x.ndim), *x.shape[1:]
    ).expand(-1, *shape),
    "Unsqueeze": lambda x, axes: x.unsqueeze(axes[0] + 1),
    "Squeeze": lambda x, axes: x.squeeze(axes[0] + 1),
}
"""Each takes the node's inputs and attributes, and returns its last output: no other is used."""

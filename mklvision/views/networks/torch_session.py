"""The back end for GPUs. It runs the processor's own graph, on batches and at half precision.

So each network is written once, and a bundle needs nothing more. Weights that the graph holds in
int8 become floats again; the activations are never rounded to int8.
"""

import logging
import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from mklvision.base.device import torch_name
from mklvision.pictures.decoding import Pixels
from mklvision.views.arrays import Array
from mklvision.views.networks.session import Inputs
from mklvision.views.networks.torch_ops import OPERATORS

logger = logging.getLogger(__name__)

# Pillow's pixels are read-only, and nothing here writes to them.
warnings.filterwarnings("ignore", "The given NumPy array is not writable", module=__name__)

# Not cuDNN's, which plans anew for every size of batch.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class _Step(NamedTuple):
    function: Callable[..., Any]
    inputs: list[str]
    output: str
    spent: list[str]
    """The values that no later step needs."""


class _Program:
    """A graph's nodes as calls of torch, with its constants on the device."""

    def __init__(self, graph: bytes, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype
        parsed = onnx.load_from_string(graph).graph
        arrays = {each.name: numpy_helper.to_array(each) for each in parsed.initializer}
        self._outputs = [each.name for each in parsed.output]
        self._constants: dict[str, Any] = {"": None}
        self._steps: list[_Step] = []
        needed = set(self._outputs)
        for node in reversed(parsed.node):
            kind, names = node.op_type, list(node.input)
            options = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            if kind == "DynamicQuantizeMatMul":
                x, matrix, steps, _, bias = names
                whole = self._upload(arrays.pop(matrix)).T * self._upload(arrays[steps])[:, None]
                self._constants[matrix] = whole.to(dtype).contiguous()[None]
                kind, names, options = "Gemm", [x, matrix, bias], {"transB": 1}
            self._constants |= {n: self._constant(arrays[n]) for n in names if n in arrays}
            function = partial(OPERATORS[kind], **options)
            self._steps.insert(0, _Step(function, names, node.output[-1], list({*names} - needed)))
            needed.update(names)

    def run(self, batch: Sequence[Inputs]) -> list[Tensor]:
        values = self._constants | {
            name: self._stacked([inputs[name] for inputs in batch]) for name in batch[0]
        }
        for function, inputs, output, spent in self._steps:
            values[output] = function(*[values[name] for name in inputs])
            for name in spent:
                del values[name]
        outputs = [values[name] for name in self._outputs]
        return [each.float() if each.is_floating_point() else each for each in outputs]

    def _stacked(self, arrays: list[Any]) -> Tensor:
        """An array that many pictures share, such as their grid's positions, travels once."""
        distinct = {id(array): array for array in arrays}
        stacked = self._upload(np.stack(list(distinct.values()))).to(self.dtype)
        if len(distinct) in (1, len(arrays)):
            return stacked.expand(len(arrays), *stacked.shape[1:])
        rows = {key: row for row, key in enumerate(distinct)}
        return stacked[[rows[id(array)] for array in arrays]]

    def _constant(self, array: Any) -> Tensor | tuple[int, ...]:
        if array.dtype == np.int64:
            return tuple(array.tolist())
        return self._upload(array).to(self.dtype)[None]

    def _upload(self, array: Any) -> Tensor:
        return torch.from_numpy(array).to(self.device)


class TorchSession:
    def __init__(self, graph: bytes, device: str, half: bool) -> None:
        self._graph, self._device = graph, torch.device(torch_name(device))
        on_gpu = self._device.type != "cpu"
        dtype = torch.float16 if half and on_gpu else torch.float32
        self._program = _Program(graph, self._device, dtype)
        if on_gpu:
            _announce(self._device)

    def run(self, batch: Sequence[Inputs]) -> list[Array]:
        with sdpa_kernel(_ATTENTION):
            outputs = (program := self._program).run(batch)
        are_finite = outputs[0].isfinite().all()
        if self._device.type == "cuda":  # any other way of waiting would keep a core busy
            done = torch.cuda.Event(blocking=True)
            done.record(torch.cuda.current_stream(self._device))
            done.synchronize()
        if are_finite or program.dtype == torch.float32:
            return outputs
        logger.info("This network's values are too large for half precision, so it runs in full.")
        self._program = _Program(self._graph, self._device, torch.float32)
        return self.run(batch)

    def resize(self, pixels: Pixels, height: int, width: int, method: str) -> Pixels:
        """torch's is several times as fast as Pillow's, which a GPU would have to wait for."""
        image = torch.from_numpy(np.ascontiguousarray(pixels)[None]).permute(0, 3, 1, 2)
        small = torch.nn.functional.interpolate(image, (height, width), mode=method, antialias=True)
        return np.asarray(small[0].permute(1, 2, 0))


@cache
def _announce(device: torch.device) -> None:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "Apple's GPU"
    logger.info(f"The networks run on {name}. For the processor, use --device cpu.")

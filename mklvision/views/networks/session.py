"""What runs a converted graph, and the back end for the processor: onnxruntime."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from PIL import Image

from mklkernels.parallel import stop_if_abandoned
from mklvision.pictures.decoding import Pixels
from mklvision.views.arrays import Array

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when onnxruntime is imported

Inputs = Mapping[str, Any]
"""A graph's input arrays for one picture or text, by name."""


class Session(Protocol):
    """Threads may share one."""

    def run(self, batch: Sequence[Inputs]) -> list[Array]:
        """Return the graph's outputs, each with a first axis for the batch.

        All the batch's inputs of one name have one shape.
        """

    def resize(self, pixels: Pixels, height: int, width: int, method: str) -> Pixels:
        """Resize as Pillow does, by the `method` "bilinear" or "bicubic"."""


class OnnxSession:
    def __init__(self, graph: bytes) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a picture per core wastes less than cores per picture
        options.enable_mem_pattern = False  # it would plan anew for every shape of picture
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def run(self, batch: Sequence[Inputs]) -> list[Array]:
        outputs = []
        for inputs in batch:
            stop_if_abandoned()
            outputs.append(self._session.run(None, inputs))
        return [
            np.stack(each) if each[1:] else each[0][None] for each in zip(*outputs, strict=True)
        ]

    def resize(self, pixels: Pixels, height: int, width: int, method: str) -> Pixels:
        how = Image.Resampling[method.upper()]
        return np.asarray(Image.fromarray(pixels).resize((width, height), how))

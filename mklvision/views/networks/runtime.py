"""Running a converted network on a picture."""

import math
import os
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from PIL import Image

from mklkernels.arrays import Bools, Floats, unit_rows
from mklvision.pictures.decoding import Pixels
from mklvision.views.features import LocalFeatures, grid_positions

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when onnxruntime is imported

PATCH = 14
_PROVIDERS = ("CUDAExecutionProvider", "CPUExecutionProvider")  # the first needs onnxruntime-gpu


def _windows(side: int, starts: tuple[int, ...]) -> list[Bools]:
    along = [(np.arange(_GRID) >= start) & (np.arange(_GRID) < start + side) for start in starts]
    return [np.outer(down, across).ravel() for down in along for across in along]


_GRID, _GRID_PATCH = 14, 16
_REGIONS = np.array(
    [*_windows(14, (0,)), *_windows(8, (0, 3, 6)), *_windows(4, (0, 2, 5, 8, 10))], np.float32
)
_CENTRES = _REGIONS @ grid_positions(_GRID, _GRID) / _REGIONS.sum(axis=1, keepdims=True)


class Runner:
    """A converted graph, with its table of position embeddings. Threads may share it."""

    def __init__(self, graph: bytes, positions: Floats) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a picture per core wastes less than cores per picture
        options.enable_mem_pattern = False  # it would plan anew for every shape of picture
        options.log_severity_level = 3
        providers = [name for name in _PROVIDERS if name in onnxruntime.get_available_providers()]
        self._session = onnxruntime.InferenceSession(graph, options, providers)


class TextTower(Runner):
    """Runs a graph from `SiglipText`."""

    def embed(self, pieces: Floats) -> Floats:
        return np.asarray(unit_rows(self._session.run(None, {"pieces": pieces})[0])[0])


class ImageTower(Runner):
    """Runs a graph from `SiglipImage`."""

    def describe(self, pixels: Pixels) -> LocalFeatures:
        """Return the embeddings of 34 regions, with the whole picture's as their summary."""
        embeddings = unit_rows(self.run(pixels)[0])
        return LocalFeatures(embeddings[1:], _CENTRES[1:], embeddings[0])

    def run(self, pixels: Pixels) -> list[Floats]:
        """Return the graph's outputs for the picture, squeezed to a square."""
        patches = _patches(pixels, _GRID, _GRID, _GRID_PATCH, Image.Resampling.BILINEAR)
        return list(self._session.run(None, {"patches": patches, "mass": _REGIONS.T}))


class Network(Runner):
    """Runs a graph from `Dinov2`."""

    def __init__(self, graph: bytes, positions: Floats) -> None:
        super().__init__(graph, positions)
        side = math.isqrt(len(positions))
        self._positions = positions.reshape(side, side, -1)
        self._grid_inputs = lru_cache(32)(self._make_grid_inputs)

    def describe(self, pixels: Pixels, n_tokens: int) -> LocalFeatures:
        """Return the patch tokens, with the class token as their summary."""
        tokens, mass = self.run(pixels, n_tokens)
        return LocalFeatures(tokens[1:], mass[1:, 1:] / mass[1:, :1], tokens[0])

    def run(self, pixels: Pixels, n_tokens: int = 256) -> list[Floats]:
        """Return the graph's outputs for the picture, resized whole to at most `n_tokens`."""
        aspect = min(max(pixels.shape[0] / pixels.shape[1], 1 / 4), 4)
        rows = round(math.sqrt(n_tokens * aspect))
        columns = n_tokens // rows
        patches = _patches(pixels, rows, columns, PATCH, Image.Resampling.BICUBIC)
        inputs = {"patches": patches, **self._grid_inputs(rows, columns)}
        return list(self._session.run(None, inputs))

    def _make_grid_inputs(self, rows: int, columns: int) -> dict[str, Any]:
        width = self._positions.shape[2]
        parts = [
            cv2.resize(part, (columns, rows), interpolation=cv2.INTER_CUBIC)
            for part in np.split(self._positions, width // 64, axis=2)  # OpenCV limits channels
        ]
        mass = np.ones((rows * columns + 1, 3), np.float32)
        mass[1:, 1:] = grid_positions(rows, columns)
        return {"embeddings": np.concatenate(parts, axis=2).reshape(-1, width), "mass": mass}


def _patches(pixels: Pixels, rows: int, columns: int, side: int, how: Image.Resampling) -> Pixels:
    resized = np.asarray(Image.fromarray(pixels).resize((columns * side, rows * side), how))
    return resized.reshape(rows, side, columns, -1).swapaxes(1, 2).reshape(rows * columns, -1)

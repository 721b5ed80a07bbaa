"""Running a converted network on pictures, with either back end."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from mklkernels.arrays import Bools, Floats, Ints, unit_rows
from mklvision.pictures.decoding import Pixels
from mklvision.views.arrays import Array, on_host, unit_length
from mklvision.views.features import LocalFeatures, grid_positions
from mklvision.views.networks.session import Inputs, Session

PATCH = 14


def _windows(side: int, starts: tuple[int, ...]) -> list[Bools]:
    along = [(np.arange(_GRID) >= start) & (np.arange(_GRID) < start + side) for start in starts]
    return [np.outer(down, across).ravel() for down in along for across in along]


_GRID, _GRID_PATCH = 14, 16
_REGIONS = np.array(
    [*_windows(14, (0,)), *_windows(8, (0, 3, 6)), *_windows(4, (0, 2, 5, 8, 10))], np.float32
)
_MASS = _REGIONS.T
_CENTRES = _REGIONS @ grid_positions(_GRID, _GRID) / _REGIONS.sum(axis=1, keepdims=True)


class TextTower:
    """Runs a graph from `SiglipText`."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def embed(self, pieces: Floats) -> Floats:
        return np.asarray(unit_rows(self._session.run([{"pieces": pieces}])[0][0])[0])


class PictureNetwork(ABC):
    """A core makes each picture's inputs, and the back end then takes many at once."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @abstractmethod
    def inputs(self, pixels: Pixels) -> Inputs: ...

    @abstractmethod
    def _features(self, batch: Sequence[Inputs], outputs: list[Array]) -> list[LocalFeatures]: ...

    def describe_all(self, batch: Sequence[Inputs]) -> list[LocalFeatures]:
        """Return each picture's features. Their descriptors stay on the device."""
        by_size, found = dict[int, list[int]](), dict[int, LocalFeatures]()
        for row, inputs in enumerate(batch):
            by_size.setdefault(len(inputs["patches"]), []).append(row)
        for rows in by_size.values():
            alike = [batch[row] for row in rows]
            found.update(zip(rows, self._features(alike, self._session.run(alike)), strict=True))
        return [found[row] for row in range(len(batch))]

    def describe(self, pixels: Pixels) -> LocalFeatures:
        return self.describe_all([self.inputs(pixels)])[0].on_host()

    def run(self, pixels: Pixels) -> list[Floats]:
        """Return the graph's outputs for one picture."""
        return [on_host(output[0]) for output in self._session.run([self.inputs(pixels)])]

    def _patches(self, pixels: Pixels, rows: int, columns: int, side: int, method: str) -> Pixels:
        resized = self._session.resize(pixels, rows * side, columns * side, method)
        return resized.reshape(rows, side, columns, -1).swapaxes(1, 2).reshape(rows * columns, -1)


class ImageTower(PictureNetwork):
    """Runs a graph from `SiglipImage`, on the picture squeezed to a square.

    It gives the embeddings of 34 regions, with the whole picture's as their summary.
    """

    def inputs(self, pixels: Pixels) -> Inputs:
        patches = self._patches(pixels, _GRID, _GRID, _GRID_PATCH, "bilinear")
        return {"patches": patches, "mass": _MASS}

    def _features(self, batch: Sequence[Inputs], outputs: list[Array]) -> list[LocalFeatures]:
        embeddings = unit_length(outputs[0])
        pairs = zip(embeddings[:, 1:], on_host(embeddings[:, 0]), strict=True)
        return [LocalFeatures(regions, _CENTRES[1:], whole) for regions, whole in pairs]


class Network(PictureNetwork):
    """Runs a graph from `Dinov2`, on the picture resized whole to at most `n_tokens`.

    It gives the patch tokens, with the class token as their summary.
    """

    def __init__(self, session: Session, positions: Floats, n_tokens: int = 256) -> None:
        super().__init__(session)
        side = math.isqrt(len(positions))
        self._positions, self._n_tokens = positions.reshape(side, side, -1), n_tokens
        self._grid_inputs = lru_cache(32)(self._make_grid_inputs)

    def inputs(self, pixels: Pixels) -> Inputs:
        aspect = min(max(pixels.shape[0] / pixels.shape[1], 1 / 4), 4)
        rows = round(math.sqrt(self._n_tokens * aspect))
        columns = self._n_tokens // rows
        patches = self._patches(pixels, rows, columns, PATCH, "bicubic")
        return {"patches": patches, **self._grid_inputs(rows, columns)}

    def _features(self, batch: Sequence[Inputs], outputs: list[Array]) -> list[LocalFeatures]:
        tokens, mass = outputs[0], on_host(outputs[1])
        positions = mass[:, 1:, 1:] / mass[:, 1:, :1]
        owners = _owners(len(batch), len(batch[0]["patches"]), list(map(on_host, outputs[2:])))
        rows = [round(0.5 / inputs["mass"][1, 1]) for inputs in batch]
        grids = [each.reshape(n, -1) for each, n in zip(owners, rows, strict=True)]
        return list(
            map(LocalFeatures, tokens[:, 1:], positions, on_host(tokens[:, 0]), grids, strict=True)
        )

    def _make_grid_inputs(self, rows: int, columns: int) -> Inputs:
        width = self._positions.shape[2]
        parts = [
            cv2.resize(part, (columns, rows), interpolation=cv2.INTER_CUBIC)
            for part in np.split(self._positions, width // 64, axis=2)  # OpenCV limits channels
        ]
        mass = np.ones((rows * columns + 1, 3), np.float32)
        mass[1:, 1:] = grid_positions(rows, columns)
        return {"embeddings": np.concatenate(parts, axis=2).reshape(-1, width), "mass": mass}


def _owners(n_pictures: int, n_patches: int, choices: list[Array]) -> Ints:
    """Follow `Transformer._merge`, and return the token that each patch ended up in."""
    owners, pictures = (
        np.tile(np.arange(n_patches), (n_pictures, 1)),
        np.arange(n_pictures)[:, None],
    )
    n_tokens, n_leaving = n_patches, n_patches // 8
    for order, targets in zip(choices[::2], choices[1::2], strict=True):
        n_staying = order.shape[1] - n_leaving
        moved = np.empty((n_pictures, n_tokens), np.int64)  # counted without the class token
        moved[:, ::2] = n_staying + np.arange(n_tokens - order.shape[1])
        moved[:, 1::2] = n_staying + targets[..., 0]
        moved[pictures, 2 * order[:, n_leaving:] + 1] = np.arange(n_staying)
        owners, n_tokens = moved[pictures, owners], n_tokens - n_leaving
    return owners

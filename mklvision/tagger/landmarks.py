"""Learning from more pictures than exact kernels have room for, by Nyström features.

Each picture is compared with a few thousand landmarks, which all views and tags share. Its views
are then dropped, so memory grows only with the features.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from mklkernels import Features
from mklkernels.arrays import Floats
from mklkernels.functions.nystroem import nystroem_map
from mklkernels.parallel import on_all_cores
from mklvision.progress import Progress
from mklvision.tagger.collection import column
from mklvision.tagger.duplicates import Fingerprints
from mklvision.tagger.kernels import ViewKernel
from mklvision.views.extraction import Described

_BATCH = 512


class LandmarkMap:
    def __init__(
        self, kernels: dict[str, ViewKernel], views: dict[str, Floats], Ks: Floats, rank: int
    ) -> None:
        """`views` are the landmarks', and `Ks` the kernels among them."""
        self._kernels = kernels
        self._landmarks = {name: view.rows(views[name]) for name, view in kernels.items()}
        self._maps = dict(
            zip(kernels, on_all_cores(lambda K: nystroem_map(K, rank), Ks), strict=True)
        )
        self.widths = [P.shape[1] for P in self._maps.values()]
        self._starts = dict(zip(kernels, np.cumsum([0, *self.widths]).tolist(), strict=False))

    def map(self, views: Mapping[str, Floats]) -> Floats:
        """Return the features of pictures, one view's after another's."""
        return np.hstack(
            [
                view.kernel(self._landmarks[name], view.rows(views[name])).T @ self._maps[name]
                for name, view in self._kernels.items()
            ]
        )

    def features(
        self,
        describe: Callable[[Path], Described],
        paths: list[Path],
        fingerprints: Fingerprints,
        progress: Progress,
    ) -> tuple[Features, Floats, list[Described]]:
        """Return the readable pictures' features and fingerprints, and each bare result."""
        X = np.empty((len(paths), sum(self.widths)), np.float32)
        described = iter(progress(on_all_cores(describe, paths), "Mapping pictures", len(paths)))
        results: list[Described] = []

        def batches() -> Iterator[tuple[int, list[Described]]]:
            filled = 0
            while batch := list(islice(described, _BATCH)):
                results.extend(replace(result, views={}) for result in batch)
                if readable := [result for result in batch if result.error is None]:
                    yield filled, readable
                    filled += len(readable)

        def fill(task: tuple[int, list[Described]]) -> Floats:
            first, batch = task
            views = {name: column(batch, name) for name in self._kernels}
            X[first : first + len(batch)] = self.map(views)
            return fingerprints.of(views)

        prints = np.concatenate(list(on_all_cores(fill, batches())))
        return Features.from_matrix(X[: len(prints)], self.widths), prints, results

    def coefficients(self, features: Features, beta: Floats) -> Floats:
        """Return factors on the landmarks that score as β does: (n_views, n_tags, n_landmarks)."""
        ones = np.ones(len(self._kernels))
        planes = np.array([features.weight_vector(ones, row) for row in beta])
        return np.array([planes[:, self._columns(name)] @ P.T for name, P in self._maps.items()])

    def _columns(self, name: str) -> slice:
        return slice(self._starts[name], self._starts[name] + self._maps[name].shape[1])

"""Learning from more pictures than exact kernels have room for, by Nyström features.

Each picture is compared with a few thousand landmarks, which all views and tags share. Its views
are then dropped, so memory grows only with the features.
"""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from mklkernels import Features
from mklkernels.arrays import Floats
from mklkernels.functions.nystroem import nystroem_map
from mklkernels.parallel import on_all_cores
from mklkernels.workers import current_workers, spread
from mklvision.base.cache import Cache, cache_folder, key_of
from mklvision.base.progress import Progress
from mklvision.learning.collection import column
from mklvision.learning.duplicates import Fingerprints
from mklvision.model.cues import Cues
from mklvision.model.kernels import ViewKernel
from mklvision.pictures.decoding import Picture
from mklvision.views.described import Described
from mklvision.views.jobs import Job, checksum

_TILE = 256

CuesOf = Callable[[Sequence[Mapping[str, Floats]]], Cues]


class LandmarkMap:
    def __init__(
        self, kernels: dict[str, ViewKernel], views: dict[str, Floats], Ks: Floats, rank: int
    ) -> None:
        """`views` are the landmarks', and `Ks` the kernels among them."""
        self._kernels = kernels
        self._landmarks = {name: view.rows(views[name]) for name, view in kernels.items()}
        self._maps = dict(
            zip(kernels, spread(lambda m: nystroem_map(Ks[m], rank), range(len(Ks))), strict=True)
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
        self, describing: Job, paths: list[Path], fingerprints: Fingerprints, cues_of: CuesOf,
        cache: Cache, progress: Progress,
    ) -> tuple[Features, Floats, Cues, list[Described]]:  # fmt: skip
        """Return the readable pictures' features, fingerprints and cues, and each bare result."""
        key = key_of(describing.key, [checksum(P) for P in self._maps.values()])
        job = Job(partial(self._run, describing.run, fingerprints, cues_of), key, describing.config)
        X = _matrix(len(paths), sum(self.widths))
        prints, cues, results = list[Floats](), list[Cues](), list[Described]()
        for result in progress(job.over(paths, cache), "Mapping pictures", len(paths)):
            if result.error is None:
                X[len(prints)] = result.views["features"]
                prints.append(result.views["fingerprint"])
                cues.append(Cues(result.views["names"], result.views["summaries"]))
            results.append(replace(result, views={}))
        features = Features.from_matrix(X[: len(prints)], self.widths)
        return (
            features,
            np.array(prints),
            Cues._make(map(np.array, zip(*cues, strict=True))),
            results,
        )

    def _run(
        self, describe: Callable[[Iterable[Picture], Cache], Iterator[Described]],
        fingerprints: Fingerprints, cues_of: CuesOf, pictures: Iterable[Picture], cache: Cache,
    ) -> Iterator[Described]:  # fmt: skip
        def tile(some: list[Picture]) -> list[Described]:
            batch = list(describe(some, cache))
            if readable := [i for i, result in enumerate(batch) if result.error is None]:
                views = {name: column(batch, name) for name in self._kernels}
                arrays = {"features": self.map(views), "fingerprint": fingerprints.of(views)}
                arrays |= cues_of([batch[i].views for i in readable])._asdict()
                for row, i in enumerate(readable):
                    batch[i] = replace(batch[i], views={k: a[row] for k, a in arrays.items()})
            return batch

        pictures = iter(pictures)
        return chain.from_iterable(
            on_all_cores(tile, iter(lambda: list(islice(pictures, _TILE)), []))
        )

    def coefficients(self, features: Features, beta: Floats) -> Floats:
        """Return factors on the landmarks that score as β does: (n_views, n_tags, n_landmarks)."""
        ones = np.ones(len(self._kernels))
        planes = np.array([features.weight_vector(ones, row) for row in beta])
        return np.array([planes[:, self._columns(name)] @ P.T for name, P in self._maps.items()])

    def _columns(self, name: str) -> slice:
        return slice(self._starts[name], self._starts[name] + self._maps[name].shape[1])


def _matrix(rows: int, columns: int) -> Floats:
    """Return room for features: on the disk, if they are going to be dealt out to workers."""
    workers, size = current_workers(), 4 * rows * columns
    if workers is None or not workers.outgrown_by(size):
        return np.empty((rows, columns), np.float32)
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        if hasattr(os, "posix_fallocate"):  # or a full disk would crash the process later
            os.posix_fallocate(file.fileno(), 0, size)
        return np.asarray(np.memmap(file, np.float32, "w+", shape=(rows, columns)))

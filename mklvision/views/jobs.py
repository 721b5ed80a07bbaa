"""Work that runs the same on this machine and on a cluster, where what is finished is kept."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Protocol, cast

import numpy as np
import safetensors.numpy

from mklkernels.workers import current_workers
from mklvision.base.cache import Cache, key_of
from mklvision.base.settings import Config
from mklvision.pictures.decoding import DECODER_VERSION, Picture
from mklvision.views.described import Described
from mklvision.views.registry import VIEWS_VERSION
from mklvision.views.sharing import Run, shared_out

Arrays = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """Gives a result for each picture, in order, with any arrays as its `views`."""

    run: Run
    key: str | None = None
    """Differs between jobs that give other arrays. None if it only hashes, which is little work."""
    config: Config | None = None

    def over(self, pictures: Iterable[Picture], cache: Cache) -> Iterator[Described]:
        if (workers := current_workers()) is not None:
            return cast(PictureWorkers, workers).stream(self, pictures, cache)
        if self.config is None:
            return self.run(pictures, cache)
        return shared_out(self.run, self.config, pictures, cache)

    def entries(self, result: Described) -> dict[str, bytes]:
        """Return what the cache needs for `recall`."""
        return {self._place(result.digest): _packed(result.views)} if self.key else {}

    def recall(self, digest: str, cache: Cache) -> Arrays | None:
        return _unpacked(self._place(digest), cache) if self.key else {}

    def _place(self, digest: str) -> str:
        return f"done/{digest}/{key_of(DECODER_VERSION, VIEWS_VERSION, self.key)}"


class PictureWorkers(Protocol):
    build: str

    def stream(self, job: Job, pictures: Iterable[Picture], cache: Cache) -> Iterator[Described]:
        """Yield what `job.run` would."""


def resumably[Item](
    name: Callable[[], str], solve: Callable[[list[Item]], Iterator[Arrays]], tasks: Sequence[Item]
) -> Iterator[Arrays]:
    """Yield each task's result. On a cluster, those of an earlier run of this `name` are reused."""
    if (workers := current_workers()) is None:
        yield from solve(list(tasks))
        return
    prefix = f"solved/{key_of(cast(PictureWorkers, workers).build, name())}/"
    with closing(Cache()) as cache:
        known = [_unpacked(prefix + key_of(task), cache) for task in tasks]
        fresh = solve([task for task, found in zip(tasks, known, strict=True) if found is None])
        for task, found in zip(tasks, known, strict=True):
            if found is None:
                cache.put({prefix + key_of(task): _packed(found := next(fresh))})
            yield found


def checksum(array: Any) -> str:
    """Return a hash of an array's shape, type and values."""
    values = np.ascontiguousarray(array)
    return key_of(values.shape, values.dtype.str, hashlib.sha256(values.data).hexdigest())


def _packed(arrays: Arrays) -> bytes:
    return safetensors.numpy.save({name: np.ascontiguousarray(a) for name, a in arrays.items()})


def _unpacked(key: str, cache: Cache) -> Arrays | None:
    stored = cache.get([key])
    return safetensors.numpy.load(stored[key]) if stored else None

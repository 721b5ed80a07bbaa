"""The way of a picture to its arrays: a core takes it as far as it can, and the networks finish.

On the processor each thread takes one picture all the way. On a GPU the threads decode ahead, while
the networks run on batches.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from mklkernels.arrays import Floats
from mklkernels.parallel import batches, on_all_cores
from mklvision.base.device import CPU
from mklvision.base.errors import UnreadablePicture
from mklvision.base.settings import NETWORK_SOURCES
from mklvision.pictures.decoding import Picture, read_pixels
from mklvision.pictures.identity import look_up_unsaved
from mklvision.views.described import Described
from mklvision.views.features import LocalFeatures
from mklvision.views.gpu import GPU, gpu_batch
from mklvision.views.sources import Sources, Started
from mklvision.views.tiles import Tiles


@dataclass
class _Underway:
    result: Described
    """Its `views` are those of the cache, until `fresh` joins them."""
    entries: dict[str, bytes] = field(default_factory=dict)
    """For the cache."""
    fresh: dict[str, Floats] = field(default_factory=dict)
    held: list[str] = field(default_factory=list)
    """The sources whose features came from the cache."""
    waiting: dict[str, Started] = field(default_factory=dict)
    """By source, for its network."""


class Describer(ABC):
    """Gives named arrays for pictures, each made of one source's features."""

    def __init__(self, sources: Sources, source_of: Mapping[str, str]) -> None:
        self._sources, self._names = sources, dict[str, list[str]]()
        self.device = sources.device
        for name, source in source_of.items():
            self._names.setdefault(source, []).append(name)

    @abstractmethod
    def pool(
        self, features: Sequence[LocalFeatures], names: Iterable[str]
    ) -> Mapping[str, Sequence[Floats]]:
        """Return each picture's array for each of the names, which share their source."""

    def cached(self, digest: str) -> dict[str, Floats]:
        """Return those of a picture's arrays that the cache has."""
        return {}

    def entries(self, digest: str, views: Mapping[str, Floats]) -> dict[str, bytes]:
        """Return what the cache needs for `cached`."""
        return {}

    def describe(self, picture: Picture, hold: bool = False) -> Described:
        """With `hold`, the networks' features wait in the cache for views that come later."""
        return self._finish([self._start(picture)], hold)[0]

    def stream(
        self, pictures: Iterable[Picture | Described], hold: bool = False
    ) -> Iterator[Described]:
        """Describe pictures in order, on all cores. One that is described already passes."""
        if self.device == CPU:
            return on_all_cores(lambda p: self._finish([self._start(p)], hold)[0], pictures)
        size = gpu_batch(self._sources.config)
        started = batches(on_all_cores(self._start, pictures, ahead=max(2 * size, 64)), size)
        return (result for batch in started for result in self._finish(batch, hold))

    def _start(self, picture: Picture | Described) -> _Underway:
        if isinstance(picture, Described):
            return _Underway(picture)
        sources, config = self._sources, self._sources.config
        entries: dict[str, bytes] = {}
        try:
            (digest, kept, signature), entries = look_up_unsaved(picture, sources.cache)
            views = self.cached(digest)
            lacking = [s for s, names in self._names.items() if not views.keys() >= set(names)]
            features = sources.held(digest, lacking)
            work = _Underway(Described(picture, digest, views, signature=signature), entries)
            work.held = list(features)
            if unmade := [source for source in lacking if source not in features]:
                tiles = Tiles(read_pixels(kept, config.pixels), config.tile)
        except UnreadablePicture as error:
            return _Underway(Described(picture, error=str(error)), entries)
        for source in unmade:
            if source in NETWORK_SOURCES:
                work.waiting[source] = sources.start(source, tiles)
            else:
                features[source] = sources.describe(source, tiles)
        for source, found in features.items():
            self._pool_into([work], source, [found])
        return work

    def _finish(self, batch: list[_Underway], hold: bool) -> list[Described]:
        for source in NETWORK_SOURCES:
            if waiting := [work for work in batch if source in work.waiting]:
                run = partial(self._run_network, source, hold)
                run(waiting) if self.device == CPU else GPU.run(run, waiting)
        entries: dict[str, bytes] = {}
        for work in batch:
            entries |= work.entries | self.entries(work.result.digest, work.fresh)
            work.result.views.update(work.fresh)
        self._sources.cache.put(entries)
        for work in () if hold else batch:
            self._sources.release(work.result.digest, work.held)
        return [work.result for work in batch]

    def _run_network(self, source: str, hold: bool, batch: list[_Underway]) -> None:
        features = self._sources.finish(source, [work.waiting[source] for work in batch])
        self._pool_into(batch, source, features)
        for work, found in zip(batch, features, strict=True) if hold else ():
            work.entries |= self._sources.holding(work.result.digest, source, found)

    def _pool_into(
        self, batch: list[_Underway], source: str, features: Sequence[LocalFeatures]
    ) -> None:
        names = [n for n in self._names[source] if any(n not in w.result.views for w in batch)]
        for name, rows in self.pool(features, names).items():
            for work, row in zip(batch, rows, strict=True):
                work.fresh[name] = row

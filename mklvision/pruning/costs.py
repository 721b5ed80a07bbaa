"""What a model's views cost to compute, measured on this machine."""

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from threadpoolctl import threadpool_limits

from mklvision.base.cache import Cache
from mklvision.base.errors import UnreadablePicture
from mklvision.model.model import BATCH, Model
from mklvision.pictures.decoding import read_pixels
from mklvision.views.extraction import Extractor
from mklvision.views.sources import Sources
from mklvision.views.tiles import Tiles
from mklvision.views.vocabulary import Encoding

_PICTURES = 8


_Work = frozenset[str]
"""A piece of work, known by the views that need it."""


@dataclass(frozen=True)
class Costs:
    """Seconds of one core for a picture. Views of one source or vocabulary share work."""

    seconds: dict[_Work, float]

    @classmethod
    def measure(cls, model: Model, pictures: Sequence[Path], cache: Cache) -> Self:
        runs = []
        with threadpool_limits(1, "blas"):
            for path in pictures[:: max(1, len(pictures) // _PICTURES)]:
                with suppress(UnreadablePicture):
                    runs.append(_time(model, Sources(model.config, cache), path))
        # The median leaves out the first picture's loading and compiling.
        return cls({work: float(np.median([run[work] for run in runs])) for work in runs[0]})

    def of(self, views: Collection[str]) -> float:
        return sum(seconds for work, seconds in self.seconds.items() if not work.isdisjoint(views))

    def bundles(self, views: Collection[str]) -> set[frozenset[str]]:
        """Return each of the views alone, and the sets of them that share work."""
        return {work.intersection(views) for work in self.seconds} - {frozenset()}


def _time(model: Model, sources: Sources, path: Path) -> dict[_Work, float]:
    config, views = model.config, model.config.views
    extractor, seconds = Extractor(sources, model.vocabularies, views), dict[_Work, float]()

    def timed[Result](
        names: Iterable[str], function: Callable[[], Result], repeats: int = 1
    ) -> Result:
        start, work = time.perf_counter(), frozenset(names)
        result = function()
        seconds[work] = seconds.get(work, 0) + (time.perf_counter() - start) / repeats
        return result

    tiles = timed(views, lambda: Tiles(read_pixels(path, config.pixels), config.tile))
    for source in {view.source for view in views.values()}:
        users = [name for name in views if views[name].source == source]
        features = [timed(users, partial(sources.describe, source, tiles))]
        for vocabulary in {views[name].vocabulary for name in users}:
            sharing = [name for name in users if views[name].vocabulary == vocabulary]
            encodings: dict[str, Encoding] = {}
            timed(sharing, partial(extractor.pool, features, sharing, encodings))
            for name in sharing:  # again, now that the shared part is done
                before = seconds.get(own := frozenset([name]), 0)
                pooled = timed(own, partial(extractor.pool, features, [name], encodings))
                seconds[frozenset(sharing)] -= seconds[own] - before
                timed(own, partial(model.compare, name, [{name: pooled[name][0]}] * BATCH), BATCH)
    return {work: max(value, 0) for work, value in seconds.items()}

"""The training pictures that maps are learned from, and their patches."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

import numpy as np

from mklkernels.arrays import Floats
from mklvision.base.cache import Cache
from mklvision.base.progress import Progress
from mklvision.base.settings import REGIONS
from mklvision.labels.answers import YES
from mklvision.labels.boxes import Box
from mklvision.labels.hierarchy import ancestors
from mklvision.model.model import Model
from mklvision.views.extraction import Describing, Extractor
from mklvision.views.patches import PATCHES
from mklvision.views.sources import Sources

_EXAMPLES, _TOKENS = 100, 160_000  # at most, for each tag; tokens are counted before merging
_SAMPLE_TOKENS = 64_000  # for the whitening

Views = dict[str, Floats]


class MapExamples:
    """Picks pictures for each tag, those with boxes first, and reads them from the cache."""

    def __init__(self, model: Model, paths: Mapping[str, Path], cache: Cache) -> None:
        """`paths` are the training pictures, by hash. Some may be gone."""
        self._model, self._paths, self._sources = model, paths, Sources(model.config, cache)
        self._extractor = Extractor(
            self._sources, {}, [PATCHES, REGIONS] if model.names else [PATCHES]
        )
        self._order, config = np.argsort(model.digests), model.config  # as good as a random draw
        tokens = config.network.tokens * (
            max(1, config.pixels // config.tile**2) if config.tile else 1
        )
        self._per_tag = min(_EXAMPLES, -(-_TOKENS // tokens))
        self._sampled = -(-_SAMPLE_TOKENS // tokens)

    def fetch(self, progress: Progress) -> None:
        """Describe those that the cache lacks, on all cores or on a cluster."""
        by_tag = (list(self._boxes(tag))[: self._per_tag] for tag in range(len(self._model.tags)))
        digests = [
            self._model.digests[row] for row in {*self._order[: self._sampled]}.union(*by_tag)
        ]
        job = Describing.of_patches(self._sources)
        if lacking := [self._paths[d] for d in digests if not job.extractor.cached(d)]:
            results = job.over(lacking, self._sources.cache)
            deque(progress(results, "Describing patches", len(lacking)), maxlen=0)

    def sample(self) -> dict[int, Views]:
        """Return a random draw of all the pictures, by row."""
        return dict(islice(self._read(self._order.tolist()), self._sampled))

    def of_tag(self, tag: int) -> list[tuple[Views, list[Box]]]:
        boxes = self._boxes(tag)
        return [(views, boxes[row]) for row, views in islice(self._read(boxes), self._per_tag)]

    def with_boxes(self, tag: int, most: int) -> list[tuple[Views, list[Box]]]:
        boxes = {row: own for row, own in self._boxes(tag).items() if own}
        chosen = islice(self._read(boxes), min(most, self._per_tag))
        return [(views, boxes[row]) for row, views in chosen]

    def _boxes(self, tag: int) -> dict[int, list[Box]]:
        """Return each example's boxes, by its row. A child's box is its parent's too."""
        model, name, found = self._model, self._model.tags[tag], dict[int, list[Box]]()
        for row in self._order[model.labels[self._order, tag] == YES].tolist():
            boxes = model.boxes.get(model.digests[row], ())
            own = [box for box in boxes if name in (box.tag, *ancestors(box.tag))]
            found[row] = [] if all(box.difficult for box in own) else own
        return dict(sorted(found.items(), key=lambda pair: not pair[1]))

    def _read(self, rows: Iterable[int]) -> Iterator[tuple[int, Views]]:
        for row in rows:
            views = self._extractor.cached(digest := self._model.digests[row])
            if PATCHES not in views:  # the cache may be full, or off
                views = self._extractor.describe(self._paths[digest]).views
            if PATCHES in views:
                yield row, views

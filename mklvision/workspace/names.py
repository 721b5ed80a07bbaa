"""The scores of the tags' names on a workspace's pictures."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from mklkernels.arrays import Floats
from mklkernels.parallel import on_all_cores
from mklvision.base.settings import REGIONS
from mklvision.model.names import NameScorer
from mklvision.views.extraction import Extractor
from mklvision.views.sources import Sources
from mklvision.workspace.catalogue import Catalogue
from mklvision.workspace.space import FeatureSpace

_CHUNK = 128


class NameScores:
    """Regions are too large to keep in memory, so each new name reads them from the cache once."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._mapping = catalogue, object()
        self._scores: dict[str, Floats] = {}

    def of(self, name: str, space: FeatureSpace, others: Sequence[str]) -> Floats:
        """Return a column with a score for each picture; no column if names are not read.

        The `others` are scored in the same pass, and any further names are forgotten.
        """
        if not space.config.names:
            return np.zeros((len(space), 0))
        if self._mapping is not space.mapping:  # the pictures are in another order
            self._mapping, self._scores = space.mapping, {}
        self._scores = {n: self._scores.get(n, np.zeros(0)) for n in (*others, name)}
        if len(self._scores[name]) < len(space):
            self._extend([n for n, own in self._scores.items() if len(own) < len(space)], space)
        return self._scores[name][: len(space), None]

    def _extend(self, names: list[str], space: FeatureSpace) -> None:
        cache, places = self._catalogue.cache, self._catalogue.places
        scorer = NameScorer.for_tags(names, space.config, cache)
        extractor = Extractor(Sources(space.config, cache), {}, [REGIONS])

        def score(start: int) -> list[Floats]:
            found = (
                extractor.cached(digest) or extractor.describe(places[digest]).views
                for digest in space.digests[start : start + _CHUNK]
            )
            return [scorer.scores([v[REGIONS]])[0] if v else np.zeros(len(names)) for v in found]

        first = min(len(self._scores[name]) for name in names)
        rows = np.array(
            [*chain.from_iterable(on_all_cores(score, range(first, len(space), _CHUNK)))]
        )
        for name, column in zip(names, rows.T, strict=True):
            self._scores[name] = np.concatenate([self._scores[name][:first], column])

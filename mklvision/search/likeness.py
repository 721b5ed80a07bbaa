"""Finding the pictures that are most like an example, by a weighted sum of the views' kernels.

That takes a picture's views, which are too large to read for a whole collection. So whoever holds
the collection guesses from something shorter, and the kernels rank the best guesses.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklkernels.parallel import on_all_cores
from mklvision.model.kernels import ViewKernel
from mklvision.search.ranking import best
from mklvision.views.extraction import Extractor

_CANDIDATES = 300

Views = dict[str, Floats]


@dataclass(frozen=True)
class StoredViews:
    """The views of a collection's pictures: from the cache, or else computed again."""

    extractor: Extractor
    count: int
    """How many views the extractor gives."""
    locate: Callable[[int], tuple[str, Path]]
    """Gives a row's hash and file."""

    def of(self, rows: Ints) -> Iterator[tuple[int, Views]]:
        """Yield rows with their views, for those that can still be had."""
        dropped = {}
        for row in rows.tolist():
            digest, path = self.locate(row)
            if len(found := self.extractor.cached(digest)) == self.count:
                yield row, found
            else:
                dropped[row] = path
        again = on_all_cores(self.extractor.describe, dropped.values()) if dropped else ()
        yield from ((row, r.views) for row, r in zip(dropped, again, strict=True) if r.views)


def most_like(
    example: Views, kernels: Mapping[str, ViewKernel], weights: Mapping[str, float],
    pictures: StoredViews, rows: Ints, guesses: Floats, top: int,
) -> dict[int, float]:  # fmt: skip
    """Return the `top` rows in order, each with its similarity, which is 1 for the example itself.

    Args:
        example: The views to search by.
        kernels: By view.
        weights: Of the views that count.
        pictures: The collection.
        rows: The part of it to search.
        guesses: For each of `rows`, a number that is larger the more alike it seems.
        top: How many to return.
    """
    found = dict(pictures.of(rows[best(guesses, max(_CANDIDATES, 2 * top))]))
    total = np.zeros(1 + len(found))
    for name, weight in weights.items():
        X = kernels[name].rows([views[name] for views in (example, *found.values())])
        total += weight * kernels[name].kernel(X, X[:1])[:, 0]
    similarity, kept = total[1:] / max(total[0], 1e-12), list(found)
    return {kept[i]: float(similarity[i]) for i in best(similarity, top)}

"""Adding examples to those that a model learned from."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from mklkernels.arrays import Floats
from mklvision.base.cache import Cache
from mklvision.base.errors import MklvisionError
from mklvision.base.progress import Progress
from mklvision.base.settings import Config
from mklvision.labels.assembling import combine, rows_to_join
from mklvision.labels.dataset import Dataset
from mklvision.learning.collection import Collection, find_examples
from mklvision.learning.preparation import Prepared, prepare
from mklvision.model.model import Model
from mklvision.views.described import Described
from mklvision.views.extraction import Extractor, Sources

logger = logging.getLogger(__name__)


def worth_adding(model: Model, dataset: Dataset) -> Dataset:
    old = Dataset([Path()] * len(model.digests), model.tags, model.labels)
    return dataset.take(rows_to_join([old, dataset])[1])


def prepare_more(
    model: Model, added: Collection, config: Config, cache: Cache, progress: Progress
) -> Prepared:
    """Prepare the model's examples with the added ones, whose labels win.

    An old picture that is gone takes part through its views, in the model or in the cache.
    """
    places = find_examples(model.digests, cache) | dict(
        zip(added.digests, added.paths, strict=True)
    )
    gone = [digest for digest in model.digests if digest not in places]
    known = _stored_views(model, gone, cache) if gone and _same_views(config, model.config) else {}
    if lost := set(gone) - set(known):
        needed = lost & {model.digests[row] for row in model.support}
        if needed or len(model.coef) > 1:
            raise MklvisionError(
                f"{len(lost)} of the model's {len(model.digests)} examples are no longer where it "
                "was trained, and it does not hold all their views. Name their folder as DATA too."
            )
        logger.warning(f"Left out {len(lost)} old examples that are gone. They had no weight.")

    rows = [row for row, digest in enumerate(model.digests) if digest not in lost]
    digests = [model.digests[row] for row in rows]
    shared = np.bincount(model.groups)[model.groups] > 1
    old = Dataset(
        [places.get(digest, Path(digest)) for digest in digests],
        model.tags,
        model.labels[rows],
        model.complete,
        groups=[f"model group {model.groups[row]}" if shared[row] else "" for row in rows],
    )
    both = combine([old, added.dataset], [digests, added.digests])
    collection = replace(added, dataset=both, digests=list(dict.fromkeys(digests + added.digests)))
    if not known:
        return prepare(collection, config, cache, progress)
    stand_ins = {Path(d): Described(Path(d), d, views) for d, views in known.items()}
    return prepare(collection, config, cache, progress, False, model.vocabularies, stand_ins)


def _same_views(one: Config, other: Config) -> bool:
    free = {"training", "decisions"}
    return one.model_dump(exclude=free) == other.model_dump(exclude=free)


def _stored_views(model: Model, digests: list[str], cache: Cache) -> dict[str, dict[str, Floats]]:
    extractor = Extractor(Sources(model.config, cache), model.vocabularies, model.kernels)
    positions = {model.digests[row]: i for i, row in enumerate(model.support)}
    found = {}
    for digest in digests:
        views = extractor.cached(digest)
        if digest in positions:
            views |= {name: rows[positions[digest]] for name, rows in model.support_rows.items()}
        if len(views) == len(model.kernels):
            found[digest] = views
    return found

"""Adding examples to those that a model learned from."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mklkernels.arrays import Floats
from mklvision.base.cache import Cache
from mklvision.base.errors import MklvisionError
from mklvision.base.progress import Progress
from mklvision.base.settings import REGIONS, Config
from mklvision.labels.assembling import combine, rows_to_join
from mklvision.labels.dataset import Dataset
from mklvision.labels.hierarchy import match_tags
from mklvision.labels.history import History
from mklvision.learning.collection import Collection, find_examples
from mklvision.learning.preparation import Prepared, prepare
from mklvision.learning.unlabelled import with_collection
from mklvision.model.model import Model
from mklvision.model.names import N_REGIONS
from mklvision.pictures.identity import identify
from mklvision.views.described import Described
from mklvision.views.extraction import Extractor
from mklvision.views.sources import Sources

logger = logging.getLogger(__name__)


def worth_adding(model: Model, dataset: Dataset, tags_named: bool) -> Dataset:
    """Leave out pictures that would add nothing and, unless `tags_named`, the ignored tags."""
    old = Dataset([Path()] * len(model.digests), model.tags, model.labels)
    dataset = dataset.take(rows_to_join([old, dataset])[1])
    if tags_named or not (ignored := match_tags(dataset.tags, model.ignored_tags)):
        return dataset
    logger.info(
        f"As in the model, these are no tags: {', '.join(list(ignored)[:10])}. "
        "To learn one, name it with --tags."
    )
    return dataset.with_tags([t for t, tag in enumerate(dataset.tags) if tag not in ignored])


def prepare_more(
    model: Model,
    added: Collection,
    config: Config,
    cache: Cache,
    progress: Progress,
    pictures: Sequence[Path] = (),
) -> Prepared:
    """Prepare the model's examples with the added ones, whose labels win.

    `pictures` are a collection to learn from, in the place of any that the model had.
    An old picture that is gone takes part through its views, in the model or in the cache.
    """
    places = find_examples(model.digests) | dict(zip(added.digests, added.paths, strict=True))
    spare = set() if pictures else places.keys() - model.labelled - set(added.digests)
    gone = [d for d in model.digests if d not in places and d in model.labelled]
    known = _stored_views(model, gone, cache) if gone and _same_views(config, model.config) else {}
    if lost := set(gone) - set(known):
        needed = lost & {model.digests[row] for row in model.support}
        if needed or len(model.coef) > 1:
            raise MklvisionError(
                f"{len(lost)} of the model's {len(model.digests)} examples are no longer where it "
                "was trained, and it does not hold all their views. Name their folder as DATA too."
            )
        logger.warning(f"Left out {len(lost)} old examples that are gone. They had no weight.")

    collection = with_examples_of(model, (model.labelled - lost) | spare, places, added, cache)
    if pictures:
        collection = with_collection(collection, pictures, cache, progress)
    if not known:
        return prepare(collection, config, cache, progress)
    stand_ins = {Path(d): Described(Path(d), d, views) for d, views in known.items()}
    return prepare(collection, config, cache, progress, False, model.vocabularies, stand_ins)


def with_examples_of(
    model: Model, wanted: set[str], places: Mapping[str, Path], added: Collection, cache: Cache
) -> Collection:
    """Return the model's `wanted` pictures, which are at `places`, and then the added ones."""
    rows = [row for row, digest in enumerate(model.digests) if digest in wanted]
    old = _training_data(model, places).take(rows)
    # A picture that was rotated or saved again has a new hash, and stays one picture.
    now = {d: identify(p, cache) for d, p in places.items() if added.files.get(p) != d}
    digests = [now.get(model.digests[row], model.digests[row]) for row in rows]
    both = combine([old, added.dataset], [digests, added.digests])
    joined = list(dict.fromkeys(digests + added.digests))
    with History() as history:
        spare = wanted - model.labelled
        return replace(added, dataset=both, digests=joined).answered(history, spare)


def _training_data(model: Model, places: Mapping[str, Path]) -> Dataset:
    examples, answers_only = model.examples, model.answers_only
    if examples is None:  # the file does not say which labels are answers, but the history does
        examples = model.labels.copy()
        with History() as history:
            for digest in history.answered() & set(model.digests):
                row, said = model.rows[digest], history.answers(digest)
                given = {(answer.tag, answer.label) for answer in said}
                examples[row] *= [
                    pair not in given
                    for pair in zip(model.tags, examples[row].tolist(), strict=True)
                ]
        answers_only = np.asarray(model.labels.any(axis=1) & ~examples.any(axis=1))
    shared = np.bincount(model.groups)[model.groups] > 1
    return Dataset(
        [places.get(digest, Path(digest)) for digest in model.digests],
        model.tags,
        model.labels,
        model.complete,
        groups=[f"model group {g}" if s else "" for g, s in zip(model.groups, shared, strict=True)],
        examples=examples,
        answers_only=answers_only,
        selective=model.selective,
        ignored_tags=model.ignored_tags,
        named_tags=model.tags,
    )


def _same_views(one: Config, other: Config) -> bool:
    free = {"training", "decisions", "descriptions"}
    return one.model_dump(exclude=free) == other.model_dump(exclude=free)


def _stored_views(model: Model, digests: list[str], cache: Cache) -> dict[str, dict[str, Floats]]:
    extractor = Extractor(Sources(model.config, cache), model.vocabularies, model.config.all_views)
    kinds = {(view.source, view.pooling): name for name, view in model.config.views.items()}
    positions = {model.digests[row]: i for i, row in enumerate(model.support)}
    found = {}
    for digest in digests:
        views = extractor.cached(digest)
        if digest in positions:
            views |= {name: rows[positions[digest]] for name, rows in model.support_rows.items()}
        if model.config.names and (whole := kinds.get(("image-text", "summary"))) in views:
            views.setdefault(REGIONS, np.tile(views[whole], N_REGIONS))  # a model holds no regions
        if len(views) == len(model.config.all_views):
            found[digest] = views
    return found

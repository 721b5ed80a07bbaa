"""From pictures to a model's outputs, as a stream."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count, islice

from mklkernels.parallel import on_all_cores
from mklvision.base.cache import Cache, key_of
from mklvision.model.model import BATCH, Model, Outputs
from mklvision.pictures.decoding import Picture
from mklvision.views.described import Described
from mklvision.views.extraction import Extractor, Sources
from mklvision.views.jobs import Job


def extractor_for(model: Model, cache: Cache) -> Extractor:
    return Extractor(Sources(model.config, cache), model.vocabularies, model.needed_views)


def score_pictures(
    model: Model, pictures: Iterable[Picture], cache: Cache
) -> Iterator[tuple[list[Described], Outputs]]:
    """Yield the pictures in batches, each with the outputs for those that are readable."""
    key = key_of(model.fingerprint, extractor_for(model, cache).key)
    results = Job(partial(_score, model), key, model.needed_config).over(pictures, cache)
    return (_joined(model, batch) for batch in _batches(results))


def _score(model: Model, pictures: Iterable[Picture], cache: Cache) -> Iterator[Described]:
    """Yield each picture with its row of the outputs in the place of its views."""
    for batch in _batches(on_all_cores(extractor_for(model, cache).describe, pictures)):
        outputs = model.apply([result.views for result in batch if result.error is None])
        rows = (outputs.take([row])._asdict() for row in count())
        yield from (r if r.error is not None else replace(r, views=next(rows)) for r in batch)


def _joined(model: Model, batch: list[Described]) -> tuple[list[Described], Outputs]:
    rows = [Outputs(**r.views) for r in batch if r.error is None]  # type: ignore[arg-type]
    return [replace(r, views={}) for r in batch], Outputs.joined(rows or [model.apply([])])


def _batches(results: Iterator[Described]) -> Iterator[list[Described]]:
    while batch := list(islice(results, BATCH)):
        yield batch

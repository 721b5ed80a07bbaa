"""From pictures to a model's outputs, as a stream."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count

from mklkernels.arrays import Floats
from mklkernels.parallel import batches
from mklvision.base.cache import Cache, key_of
from mklvision.base.device import CPU
from mklvision.model.model import BATCH, Model, Outputs
from mklvision.pictures.decoding import Picture
from mklvision.views.described import Described
from mklvision.views.extraction import Extractor
from mklvision.views.gpu import GPU, gpu_batch
from mklvision.views.jobs import Arrays, Job
from mklvision.views.sources import Sources


def extractor_for(model: Model, cache: Cache) -> Extractor:
    return Extractor(Sources(model.config, cache), model.vocabularies, model.needed_views)


def score_pictures(
    model: Model, pictures: Iterable[Picture], cache: Cache
) -> Iterator[tuple[list[Described], Outputs]]:
    """Yield the pictures in batches, each with the outputs for those that are readable."""
    key = key_of(model.fingerprint, extractor_for(model, cache).key)
    results = Job(partial(_score, model), key, model.needed_config).over(pictures, cache)
    return (_joined(model, batch) for batch in batches(results, BATCH))


def _score(model: Model, pictures: Iterable[Picture], cache: Cache) -> Iterator[Described]:
    """Yield each picture with its row of the outputs in the place of its views."""
    for result, row in scored(model, extractor_for(model, cache), pictures):
        yield replace(result, views=row)


def scored(
    model: Model, extractor: Extractor, pictures: Iterable[Picture]
) -> Iterator[tuple[Described, Arrays]]:
    """Yield each picture, and its row of the outputs by name. An unreadable one has none."""
    device = extractor.device

    def apply(views: list[dict[str, Floats]]) -> Outputs:
        if device == CPU or not views:
            return model.apply(views)
        return Outputs.joined(GPU.run(partial(model.apply, device=device), views))

    size = BATCH if device == CPU else gpu_batch(model.config)
    if model.detector:  # its views are large, and grow with the tiles
        size = min(size, gpu_batch(model.config))
    for batch in batches(extractor.stream(pictures), size):
        outputs = apply([result.views for result in batch if result.error is None])
        rows = (outputs.take([row])._asdict() for row in count())
        yield from ((result, next(rows) if result.error is None else {}) for result in batch)


def _joined(model: Model, batch: list[Described]) -> tuple[list[Described], Outputs]:
    rows = [Outputs(**r.views) for r in batch if r.error is None]  # type: ignore[arg-type]
    return [replace(r, views={}) for r in batch], Outputs.joined(rows or [model.apply([])])

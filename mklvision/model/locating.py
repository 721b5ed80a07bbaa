"""From pictures to their tags and those tags' places, as a stream."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import tee

import numpy as np

from mklkernels.arrays import Floats
from mklkernels.parallel import on_all_cores
from mklvision.base.cache import Cache, key_of
from mklvision.base.errors import MklvisionError, UnreadablePicture
from mklvision.model.annotation import Annotation, annotations_of, with_answers
from mklvision.model.extents import chosen_threshold
from mklvision.model.located import Detection, Located
from mklvision.model.model import Model, Outputs
from mklvision.model.objects import Hills
from mklvision.model.scoring import scored
from mklvision.pictures.decoding import Picture, upright_size
from mklvision.views.described import Described
from mklvision.views.extraction import Extractor
from mklvision.views.jobs import Arrays, Job
from mklvision.views.sources import Sources


def check_locates(model: Model) -> None:
    """Refuse a model that has no maps, and say how it gets them."""
    if model.locator is not None:
        return
    if "network" in model.config.networks:
        raise MklvisionError(
            "This model was saved without maps. To learn them, train it again: "
            "mklvision train DATA --from MODEL -o MODEL."
        )
    raise MklvisionError(
        "This model has no network that could show places. Train one with the preset default, "
        "fast, accurate or tiled."
    )


def locate_pictures(
    model: Model, pictures: Iterable[Picture], cache: Cache, everything: bool = False,
    answers: bool = False,
) -> Iterator[Located]:  # fmt: skip
    """Yield each picture with the objects of its yeses and reviews, or of `everything`.

    With `answers`, what people have said of a picture overrules the model.
    """
    check_locates(model)
    assert model.locator is not None
    key = key_of(model.fingerprint, _extractor(model, cache).key, model.locator.fingerprint)
    results, again = tee(
        Job(partial(_run, model), key, model.locating_config).over(pictures, cache)
    )
    own = (_annotation(model, result) for result in results)
    annotations = with_answers(own, model) if answers else own
    return (
        _located(model, annotation, result, everything)
        for annotation, result in zip(annotations, again, strict=True)
    )


def _extractor(model: Model, cache: Cache) -> Extractor:
    assert model.locator is not None
    names = dict.fromkeys([*model.needed_views, *model.locator.views])
    return Extractor(Sources(model.config, cache), model.vocabularies, names)


def _run(model: Model, pictures: Iterable[Picture], cache: Cache) -> Iterator[Described]:
    """Yield each picture with its outputs, its maps and its size in the place of its views."""
    locator = model.locator
    assert locator is not None

    def with_maps(pair: tuple[Described, Arrays]) -> Described:
        result, row = pair
        try:
            if result.error is None:
                row |= locator.apply(result.views, model.names)
                row["maps"] = row["maps"].astype(np.float16)
                row["size"] = np.array(upright_size(result.picture))
            return replace(result, views=row)
        except UnreadablePicture as error:
            return Described(result.picture, error=str(error))

    return on_all_cores(with_maps, scored(model, _extractor(model, cache), pictures))


def _annotation(model: Model, result: Described) -> Annotation:
    row = [result.views[name] for name in Outputs._fields if result.error is None]
    return next(annotations_of(model, [result], Outputs._make(row) if row else model.apply([])))


def _located(model: Model, annotation: Annotation, result: Described, everything: bool) -> Located:
    if result.error is not None:
        return Located(annotation)
    locator = model.locator
    assert locator is not None
    width, height = size = result.views["size"].tolist()
    detections, maps = list[Detection](), dict[str, Floats]()
    for t, (tag, grid) in enumerate(
        zip(model.tags, result.views["maps"].astype(np.float32), strict=True)
    ):
        is_there = annotation.decisions[tag] != "no"
        chance = float(is_there) if tag in annotation.by_people else annotation.probabilities[tag]
        maps[tag] = chance * grid
        if not (everything or (is_there and locator.placed[t])):
            continue
        hills, threshold = Hills(grid), locator.thresholds[t]
        if locator.boxed[t]:
            threshold = chosen_threshold(grid, hills, threshold, result.views["suggested"])
        objects = hills.objects(threshold)
        for found in objects if is_there and locator.placed[t] else objects[:1]:
            left, top, right, bottom = (found.edges * (*size, *size)).tolist()
            box, (x, y) = (left, top, right - left, bottom - top), (found.peak * size).tolist()
            outline = [(x, y) for x, y in (found.outline * size).tolist()]
            detections.append(Detection(tag, chance * found.height, box, (x, y), outline))
    return Located(annotation, (width, height), sorted(detections, key=lambda d: -d.score), maps)

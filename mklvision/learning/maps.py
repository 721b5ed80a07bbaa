"""Giving a trained model its maps."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mklkernels.parallel import on_all_cores
from mklvision.base.cache import Cache
from mklvision.base.progress import Progress
from mklvision.labels.answers import YES
from mklvision.labels.boxes import Box, latest_boxes
from mklvision.learning.extents import with_extents
from mklvision.learning.map_examples import MapExamples
from mklvision.learning.map_learner import MapLearner, TagMap
from mklvision.learning.token_space import TokenSpace
from mklvision.model.maps import Locator
from mklvision.model.model import Model


def with_maps(
    model: Model, paths: Mapping[str, Path], boxes: Mapping[str, Sequence[Box]], cache: Cache,
    progress: Progress, earlier: Model | None = None,
) -> Model:  # fmt: skip
    """Return the model with maps, given its training pictures' `paths` and `boxes` by hash.

    An `earlier` model adds its boxes, and the maps of tags whose examples are gone.
    """
    if "network" not in model.config.networks:
        return model
    model = replace(model, boxes=_boxes(model, boxes, earlier.boxes if earlier else {}))
    locator = Locator.of_names(len(model.tags), model.names)
    if model.names is not None:
        locator = replace(locator, placed=~model.names.are_scenes(model.config, cache))
    kept = earlier if earlier and earlier.locator and _same_tokens(model, earlier) else None
    if (model.labels == YES).any():
        (pictures := MapExamples(model, paths, cache)).fetch(progress)
        if sample := pictures.sample():
            space = TokenSpace.of(sample, kept.locator if kept else None)
            learner, tags = MapLearner(model, pictures, space, locator), range(len(model.tags))
            learned = progress(on_all_cores(learner.learn, tags), "Learning places", len(tags))
            locator = _assembled(list(learned), space, locator)
            locator = with_extents(locator, pictures, model.names)
    if kept is not None:
        locator = _with_earlier(locator, model, kept)
    has_maps = locator.counts.any() or locator.name_shares.any()
    return replace(model, locator=locator if has_maps else None)


def _boxes(
    model: Model, given: Mapping[str, Sequence[Box]], earlier: Mapping[str, Sequence[Box]]
) -> dict[str, Sequence[Box]]:
    """New boxes replace a picture's earlier ones of that tag."""
    latest = {d: latest_boxes([earlier.get(d, ()), given.get(d, ())]) for d in model.digests}
    return {digest: own for digest, own in latest.items() if own}


def _same_tokens(one: Model, other: Model) -> bool:
    shared = {"network", "pixels", "tile"}
    return one.config.model_dump(include=shared) == other.config.model_dump(include=shared)


def _assembled(learned: list[TagMap], space: TokenSpace, by_names: Locator) -> Locator:
    planes, shares, thresholds, placed, counts = map(np.array, zip(*learned, strict=True))
    planes = planes.T.astype(np.float32)
    return replace(
        by_names, centre=space.centre, projection=space.projection, planes=planes,
        offsets=-space.mean @ planes, name_shares=shares, thresholds=thresholds, placed=placed,
        counts=counts,
    )  # fmt: skip


def _with_earlier(locator: Locator, model: Model, earlier: Model) -> Locator:
    """Keep each earlier map that was learned from over twice as many pictures as are left."""
    old = earlier.locator
    assert old is not None
    if not len(old.planes):
        return locator
    if not len(locator.planes):
        planes = np.zeros((len(old.planes), len(model.tags)), np.float32)
        locator = replace(locator, centre=old.centre, projection=old.projection, planes=planes)
    if not len(locator.extents):
        locator = replace(locator, extents=old.extents)
    shared = {"centre", "projection", "extents"}
    arrays = {name: array.copy() for name, array in locator.arrays().items() if name not in shared}
    for t, tag in enumerate(model.tags):
        there = earlier.tags.index(tag) if tag in earlier.tags else None
        if (
            there is not None
            and min(old.counts[there], (model.labels[:, t] == YES).sum()) > 2 * locator.counts[t]
        ):
            for name, array in arrays.items():
                array[..., t] = getattr(old, name)[..., there]
    arrays["name_shares"] *= model.names is not None
    return replace(locator, **arrays)

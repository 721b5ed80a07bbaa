"""Pruning from start to end: describe a sample, search for cheaper views, and train on those."""

from dataclasses import dataclass, replace

from mklvision.base.cache import Cache
from mklvision.base.errors import MklvisionError
from mklvision.base.progress import Progress
from mklvision.base.settings import Config
from mklvision.labels.dataset import Dataset
from mklvision.labels.hierarchy import match_tags
from mklvision.learning.fitting import balanced_sample
from mklvision.learning.preparation import (
    Prepared,
    collect,
    has_examples_only,
    most_for_exact_kernels,
    prepare,
)
from mklvision.learning.training import train_with_maps
from mklvision.model.model import Model
from mklvision.pruning.costs import Costs
from mklvision.pruning.search import Search, Step
from mklvision.views.registry import SOURCES


@dataclass(frozen=True)
class Pruning:
    measure: str
    """What the steps' accuracy is: "accuracy" or "mAP"."""
    steps: list[Step]
    """The model as it was comes first; the last that is `kept` is the result."""


def prune(
    model: Model, dataset: Dataset, tolerance: float, upward: bool, cache: Cache, progress: Progress
) -> tuple[Model, Pruning]:
    """Return a model trained on `dataset` with the cheapest views that are within `tolerance`."""
    if not 0 <= tolerance < 1:
        raise MklvisionError(f"tolerance must be between 0 and 1, not {tolerance:g}. Try 0.01.")
    if not model.kernels:
        raise MklvisionError("This model knows its tags by name alone, so it has no view to prune.")
    own = match_tags(model.tags, dataset.tags)
    if lacking := [tag for tag in model.tags if tag not in own]:
        raise MklvisionError(
            f"The data lacks the model's tags {', '.join(lacking[:5])}. Name its training data."
        )
    dataset = replace(
        dataset.with_tags([dataset.tags.index(own[t]) for t in model.tags]), tags=model.tags
    )
    if has_examples_only(dataset):
        raise MklvisionError(
            "Accuracy cannot be measured on one tag's examples. Add other pictures."
        )
    collection, config = collect(dataset, cache, progress), model.config
    config = config.model_copy(update={"names": False})  # the search is among the kernels
    most = max(most_for_exact_kernels(config), config.training.landmarks)
    rows = balanced_sample(collection.dataset.human_labels, most, config.training.seed)
    sample = collection.take(rows.tolist())

    def ready(settings: Config) -> tuple[Prepared, Costs]:
        prepared = prepare(sample, settings, cache, progress, True, model.vocabularies)
        return prepared, Costs.measure(replace(model, config=settings), sample.paths, cache)

    prepared, costs = ready(config)
    search = Search(prepared, model.learned.setting, costs, tolerance, progress)
    searched = prepared.collection.dataset.tags
    del prepared
    # Views of dense patches share most of their cost, so fewer patches save more than fewer views.
    dense = any(SOURCES[view.source].section == "dense" for view in config.views.values())
    for every in (2, 4) if dense else ():
        if every == 2 * search.config.dense.every:
            fewer = config.dense.model_copy(update={"every": every})
            search = search.thinned(*ready(config.model_copy(update={"dense": fewer})))
    views = search.upward() if upward else search.downward()
    config, pruning = search.config, Pruning(search.measure, search.steps)
    del search
    # Names cost next to nothing beside the image-text views, and are all that some tags have.
    config, needed = config.with_views(views), len(searched) < len(model.tags)
    names = model.config.names and (needed or "image_text" in config.networks)
    config = config.model_copy(update={"names": names})
    cheaper = prepare(collection, config, cache, progress, False, model.vocabularies)
    return train_with_maps(cheaper, cache, progress, model), pruning

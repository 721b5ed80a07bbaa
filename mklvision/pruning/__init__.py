"""Making a model cheaper, by leaving out views."""

from dataclasses import dataclass, replace

from mklvision.cache import Cache
from mklvision.datasets import Dataset
from mklvision.errors import MklvisionError
from mklvision.hierarchy import match_tags
from mklvision.progress import Progress
from mklvision.pruning.costs import Costs
from mklvision.pruning.search import Search, Step
from mklvision.tagger.learning import balanced_sample
from mklvision.tagger.model import Model
from mklvision.tagger.preparation import collect, has_examples_only, most_for_exact_kernels, prepare
from mklvision.tagger.training import train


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
        raise MklvisionError(f"A tolerance of {tolerance:g} is no share. Give one such as 0.01.")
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
    most = max(most_for_exact_kernels(config), config.training.landmarks)
    rows = balanced_sample(collection.dataset.human_labels, most, config.training.seed)
    prepared = prepare(
        collection.take(rows.tolist()), config, cache, progress, True, model.vocabularies
    )
    costs = Costs.measure(model, prepared.collection.paths, cache)
    search = Search(prepared, model.learned.setting, costs, tolerance, progress)
    views = search.upward() if upward else search.downward()
    pruning = Pruning(search.measure, search.steps)
    del search, prepared
    cheaper = prepare(
        collection, config.with_views(views), cache, progress, False, model.vocabularies
    )
    return train(cheaper, progress), pruning

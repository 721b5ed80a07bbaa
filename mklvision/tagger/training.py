"""From a labelled data set to a model."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from mklkernels.arrays import Floats
from mklkernels.parallel import on_all_cores
from mklvision.cache import Cache
from mklvision.config import Config
from mklvision.datasets import NO, YES, Dataset
from mklvision.errors import MklvisionError
from mklvision.progress import Progress
from mklvision.tagger.collection import Collection, column
from mklvision.tagger.kernels import ViewKernel
from mklvision.tagger.learning import learn
from mklvision.tagger.model import Model
from mklvision.views.extraction import Described, Extractor, Sources
from mklvision.views.network.hub import pinned
from mklvision.views.sampling import find_vocabularies
from mklvision.views.vocabulary import Vocabulary

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prepared:
    """Everything that learning needs. The data set keeps only the tags that can be learned."""

    config: Config
    collection: Collection
    vocabularies: dict[str, Vocabulary]
    described: list[Described]
    kernels: dict[str, ViewKernel]
    Ks: Floats


def prepare(dataset: Dataset, config: Config, cache: Cache, progress: Progress) -> Prepared:
    collection = Collection.of(dataset, cache, progress)
    _learnable_tags(collection.dataset, config)  # a hopeless run should end before the slow part
    if config.uses_network:
        config = config.model_copy(update={"network": pinned(config.network)})
    sources = Sources(config, cache)
    pictures = dict(zip(collection.digests, collection.paths, strict=True))
    vocabularies = find_vocabularies(sources, pictures, progress)
    results = on_all_cores(
        Extractor(sources, vocabularies, config.views).describe, pictures.values()
    )
    described = list(progress(results, "Describing pictures", len(pictures)))
    collection = collection.without_unreadable(described)

    kept, notices = _learnable_tags(collection.dataset, config)
    for notice in notices:
        logger.warning(f"Left out the tag {notice}.")
    collection = replace(collection, dataset=collection.dataset.with_tags(kept))

    n = len(collection.digests)
    Ks, kernels = np.empty((len(config.views), n, n), np.float32), {}
    for m, (name, view) in enumerate(progress(config.views.items(), "Computing kernels", len(Ks))):
        kernels[name], Ks[m] = ViewKernel.fit(view.kernel, column(described, name))
    return Prepared(config, collection, vocabularies, described, kernels, Ks)


def train(prepared: Prepared, progress: Progress) -> Model:
    config, dataset = prepared.config, prepared.collection.dataset
    labels = dataset.presumed_labels()
    learned = learn(prepared.Ks, labels, config.training, progress, labels != dataset.human_labels)
    support = np.flatnonzero(learned.coef.any(axis=1))
    support_rows, planes = {}, {}
    for (name, view), weights in zip(prepared.kernels.items(), learned.weights, strict=True):
        views = np.array(column(prepared.described, name))[support]
        if config.views[name].kernel == "linear":
            factors = learned.coef[support] * weights * view.kernel.scale
            planes[name] = factors.T.astype(np.float32) @ view.rows(views)
        else:
            support_rows[name] = views
    return Model(
        config, list(dataset.tags), prepared.vocabularies, prepared.kernels, learned,
        prepared.collection.digests, dataset.human_labels, dataset.complete, support_rows, planes,
    )  # fmt: skip


def _learnable_tags(dataset: Dataset, config: Config) -> tuple[list[int], list[str]]:
    """Return the tags with enough examples, and a phrase about each of the others."""
    least, labels = config.training.min_examples, dataset.presumed_labels()
    kept, notices = [], []
    for t, tag in enumerate(dataset.tags):
        n_yes, n_no = (labels[:, t] == YES).sum(), (labels[:, t] == NO).sum()
        if min(n_yes, n_no) >= least:
            kept.append(t)
        else:
            notices.append(
                f"{tag!r}: {n_yes} pictures have it and {n_no} do not; it needs {least} of each"
            )
    if not kept:
        raise MklvisionError(
            f"There is no tag to learn ({'; '.join(notices[:2]) or 'the data has no tags'}). "
            "Add examples, of two tags or more. Copies of a picture count once."
        )
    return kept, notices

"""From a labelled data set to a model."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from mklkernels import Features
from mklkernels.arrays import Floats, Ints
from mklkernels.parallel import on_all_cores
from mklvision.cache import Cache
from mklvision.config import Config
from mklvision.datasets import NO, YES, Dataset
from mklvision.errors import MklvisionError
from mklvision.progress import Progress
from mklvision.tagger.collection import Collection, column
from mklvision.tagger.kernels import ViewKernel
from mklvision.tagger.landmarks import LandmarkMap
from mklvision.tagger.learning import balanced_sample, learn
from mklvision.tagger.model import Model
from mklvision.views.extraction import Extractor, Sources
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
    kernels: dict[str, ViewKernel]
    basis: Ints
    """The pictures whose `views` are at hand: all of them, or the landmarks."""
    views: dict[str, Floats]
    Ks: Floats | Features
    landmark_map: LandmarkMap | None


def prepare(
    dataset: Dataset, config: Config, cache: Cache, progress: Progress, exact: bool = False
) -> Prepared:
    """Describe the pictures. Unless `exact`, use landmarks if whole kernels would not fit."""
    collection = Collection.of(dataset, cache, progress)
    _learnable_tags(collection.dataset, config)  # a hopeless run should end before the slow part
    if config.uses_network:
        config = config.model_copy(update={"network": pinned(config.network)})
    sources, settings = Sources(config, cache), config.training
    pictures = dict(zip(collection.digests, collection.paths, strict=True))
    vocabularies = find_vocabularies(sources, pictures, progress)
    describe = Extractor(sources, vocabularies, config.views).describe

    paths, n = collection.paths, len(pictures)
    gigabytes = 4 * len(config.views) * n * n / 1e9
    whole = exact or gigabytes <= settings.memory
    if not whole:
        paths = [
            paths[i]
            for i in balanced_sample(
                collection.dataset.human_labels, settings.landmarks, settings.seed
            )
        ]
        logger.info(
            f"Exact kernels for {n} pictures would take {gigabytes:.3g} GB, more than "
            f"training.memory. Learning in linear time instead, from {len(paths)} landmarks."
        )
    described = list(progress(on_all_cores(describe, paths), "Describing pictures", len(paths)))
    basis = [result.digest for result in described if result.error is None]
    if whole or not basis:
        collection = collection.without_unreadable(described)
    views = {name: column(described, name) for name in config.views}
    del described

    Ks, kernels = np.empty((len(views), len(basis), len(basis)), np.float32), {}
    for m, (name, view) in enumerate(progress(config.views.items(), "Computing kernels", len(Ks))):
        kernels[name], Ks[m] = ViewKernel.fit(view, views[name])
    landmark_map, features = None, None
    if not whole:
        landmark_map = LandmarkMap(kernels, views, Ks, settings.rank)
        features, results = landmark_map.features(describe, collection.paths, progress)
        collection = collection.without_unreadable(results)

    kept, notices = _learnable_tags(collection.dataset, config)
    for notice in notices:
        logger.warning(f"Left out the tag {notice}.")
    collection = replace(collection, dataset=collection.dataset.with_tags(kept))
    rows = {digest: row for row, digest in enumerate(collection.digests)}
    places = np.array([rows[digest] for digest in basis])
    return Prepared(
        config, collection, vocabularies, kernels, places, views, features or Ks, landmark_map
    )


def train(prepared: Prepared, progress: Progress) -> Model:
    config, dataset, Ks = prepared.config, prepared.collection.dataset, prepared.Ks
    labels = dataset.presumed_labels()
    learned, beta = learn(Ks, labels, config.training, progress, labels != dataset.human_labels)
    coef = beta[None]
    if prepared.landmark_map is not None and isinstance(Ks, Features):
        coef = prepared.landmark_map.coefficients(Ks, beta)
    used = np.flatnonzero(coef.any(axis=(0, 1)))
    coef = np.ascontiguousarray(coef[:, :, used])
    support_rows, planes = {}, {}
    for m, (name, view) in enumerate(prepared.kernels.items()):
        views = prepared.views[name][used]
        if config.views[name].kernel == "linear":
            factors = coef[m % len(coef)] * learned.weights[m][:, None] * view.kernel.scale
            planes[name] = factors.astype(np.float32) @ view.rows(views)
        else:
            support_rows[name] = views
    return Model(
        config, list(dataset.tags), prepared.vocabularies, prepared.kernels, learned,
        prepared.collection.digests, dataset.human_labels, dataset.complete,
        prepared.basis[used], coef, support_rows, planes,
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

"""From a labelled collection to kernels."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from mklkernels import Features
from mklkernels.arrays import Floats, Ints
from mklkernels.workers import spread
from mklvision.base.cache import Cache, key_of
from mklvision.base.errors import MklvisionError
from mklvision.base.progress import Progress
from mklvision.base.settings import Config
from mklvision.labels.answers import YES
from mklvision.labels.dataset import Dataset
from mklvision.learning.collection import Collection, column
from mklvision.learning.duplicates import Fingerprints, find_groups
from mklvision.learning.fitting import balanced_sample
from mklvision.learning.landmarks import LandmarkMap
from mklvision.learning.lesson import Lesson
from mklvision.learning.one_tag import for_one_tag
from mklvision.model.cues import Cues, summary_view
from mklvision.model.kernels import ViewKernel
from mklvision.model.names import NameScorer
from mklvision.views.described import Described
from mklvision.views.extraction import Describing
from mklvision.views.jobs import checksum
from mklvision.views.networks.hub import with_pinned_networks
from mklvision.views.sampling import find_vocabularies
from mklvision.views.sources import Sources
from mklvision.views.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

_UNTAGGED, _UNTAGGED_SHARE = 3000, 3  # at most this many, or this many for each tagged picture

Describe = Callable[[list[Path]], list[Described]]


@dataclass(frozen=True)
class KernelBasis:
    """The pictures that whole kernels are computed among: all of them, or the landmarks."""

    digests: list[str]
    views: dict[str, Floats]
    kernels: dict[str, ViewKernel]
    Ks: Floats

    @classmethod
    def of(
        cls, described: list[Described], config: Config, centred: bool, progress: Progress
    ) -> KernelBasis:
        digests = [result.digest for result in described if result.error is None]
        views = {name: column(described, name) for name in config.views}
        described.clear()  # the kernels need the memory
        Ks, kernels = np.empty((len(views), len(digests), len(digests)), np.float32), {}
        fitted = spread(
            lambda name: ViewKernel.fit(config.views[name], views[name], centred), views, map
        )
        for m, name in enumerate(progress(views, "Computing kernels", len(Ks))):
            kernels[name], Ks[m] = next(fitted)
        return cls(digests, views, kernels, Ks)


@dataclass(frozen=True)
class Prepared:
    """Everything that learning needs. The data set keeps only the tags that can be learned."""

    config: Config
    collection: Collection
    vocabularies: dict[str, Vocabulary]
    basis: KernelBasis
    groups: Ints
    Ks: Floats | Features
    landmark_map: LandmarkMap | None
    names: NameScorer | None
    cues: Cues


def collect(dataset: Dataset, cache: Cache, progress: Progress) -> Collection:
    """Identify the pictures to train on, and take people's answers into account.

    Of an archive's untagged pictures, a sample will do.
    """
    silent = np.flatnonzero(~dataset.human_labels.any(axis=1))
    most = max(_UNTAGGED, _UNTAGGED_SHARE * (len(dataset.pictures) - len(silent)))
    if len(silent) > most:
        logger.info(f"Learning from {most} of the {len(silent)} pictures that have no label.")
        dropped = np.random.default_rng(0).permutation(silent)[most:]
        dataset = dataset.take(np.delete(np.arange(len(dataset.pictures)), dropped).tolist())
    return Collection.of(dataset, cache, progress).recorded()


def prepare(
    collection: Collection,
    config: Config,
    cache: Cache,
    progress: Progress,
    exact: bool = False,
    vocabularies: Mapping[str, Vocabulary] | None = None,
    known: Mapping[Path, Described] | None = None,
) -> Prepared:
    """Describe the pictures. Unless `exact`, use landmarks if whole kernels would not fit.

    `vocabularies` are used instead of new ones, and the views of the `known` pictures as given.
    """
    _learnable_tags(collection.dataset, config)  # a hopeless run should end before the slow part
    if examples_only := has_examples_only(collection.dataset):
        config = for_one_tag(config)
        collection = collection.sample(config.training.landmarks)
    config = with_pinned_networks(config)
    sources = Sources(config, cache)
    if vocabularies is None:
        pictures = dict(zip(collection.digests, collection.paths, strict=True))
        vocabularies = find_vocabularies(sources, pictures, progress)
    vocabularies = {name: vocabularies[name] for name in config.used_vocabularies}
    is_small = len(collection.digests) <= most_for_exact_kernels(config)
    keep_patches = is_small and not exact and "network" in config.networks
    job = Describing.of(sources, vocabularies, known, keep_patches)

    def describe(paths: list[Path]) -> list[Described]:
        return list(progress(job.over(paths, cache), "Describing pictures", len(paths)))

    tags, summary = collection.dataset.tags, summary_view(config)
    names = NameScorer.for_tags(tags, config, cache) if config.names else None
    cues_of = partial(Cues.of, names=names, summary=summary)
    Ks: Floats | Features
    if exact or examples_only or is_small:
        described = describe(collection.paths)
        collection = collection.without_unreadable(described)
        cues = cues_of([result.views for result in described if result.error is None])
        basis = KernelBasis.of(described, config, not examples_only, progress)
        Ks, landmark_map = basis.Ks, None
        fingerprints = Fingerprints(config, basis.views).of(basis.views)
    else:
        basis = _landmarks(collection, describe, config, progress)
        landmark_map = LandmarkMap(basis.kernels, basis.views, basis.Ks, config.training.rank)
        job = replace(job, key=key_of(job.key, names and checksum(names.directions)))
        Ks, fingerprints, cues, results = landmark_map.features(
            job, collection.paths, Fingerprints(config, basis.views), cues_of, cache, progress
        )
        collection = collection.without_unreadable(results)

    kept, notices = _learnable_tags(collection.dataset, config)
    for notice in notices[:10]:
        logger.warning(f"Left out the tag {notice}.")
    if notices[10:]:
        logger.warning(f"Left out {len(notices) - 10} more tags with too few examples.")
    dataset = collection.dataset.with_tags(kept)
    groups = find_groups(fingerprints, dataset.human_labels, dataset.groups)
    collection = replace(collection, dataset=dataset)
    if names is not None:
        names = replace(names, directions=names.directions[kept])
        cues = cues._replace(names=cues.names[:, kept])
    return Prepared(config, collection, vocabularies, basis, groups, Ks, landmark_map, names, cues)


def most_for_exact_kernels(config: Config) -> int:
    return int(np.sqrt(config.training.memory * 1e9 / 4 / len(config.views)))


def has_examples_only(dataset: Dataset) -> bool:
    """Tell whether every picture has every tag, so that nothing shows what a tag is not."""
    yes = dataset.human_labels == YES
    return bool(yes.any()) and bool(yes[:, yes.any(axis=0)].all())


def _landmarks(
    collection: Collection, describe: Describe, config: Config, progress: Progress
) -> KernelBasis:
    settings, paths = config.training, collection.paths
    rows = balanced_sample(collection.dataset.human_labels, settings.landmarks, settings.seed)
    logger.info(
        f"Exact kernels for {len(paths)} pictures would take more than training.memory. "
        f"Learning in linear time instead, from {len(rows)} landmarks."
    )
    described = describe([paths[i] for i in rows])
    if all(result.error for result in described):
        collection.without_unreadable(described)  # raises
    return KernelBasis.of(described, config, True, progress)


def _learnable_tags(dataset: Dataset, config: Config) -> tuple[list[int], list[str]]:
    """Return the tags with enough examples or a name to go by, and a phrase on each other one."""
    least, kept, notices = config.training.min_examples, [], []
    lesson, alone = Lesson.of(dataset, np.zeros(0, np.int64), least), has_examples_only(dataset)
    for t, (tag, n_yes, n_no) in enumerate(zip(dataset.tags, *lesson.counts(), strict=True)):
        named = config.names and (n_yes > 0 or tag in dataset.named_tags)
        if named or (n_yes >= least and (n_no >= least or alone)):
            kept.append(t)
        else:
            notices.append(f"{tag!r}: {n_yes} with it and {n_no} without; it needs {least} of each")
    if not kept:
        shown = "; ".join([*notices[:2], *(["and so on"] if notices[2:] else [])])
        more = "Add examples" if dataset.is_example.any() else "Add answers to a model with --from"
        raise MklvisionError(
            f"There is no tag to learn ({shown or 'people gave no tags here'}). "
            f"{more}. Copies of a picture count once."
        )
    return kept, notices

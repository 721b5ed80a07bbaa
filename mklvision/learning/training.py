"""From kernels to a model."""

import logging

import numpy as np

from mklkernels import Features
from mklkernels.arrays import Bools
from mklvision.base.progress import Progress
from mklvision.labels.answers import NO, YES
from mklvision.labels.dataset import Labels
from mklvision.learning.fitting import learn
from mklvision.learning.one_tag import learn_similarity
from mklvision.learning.preparation import Prepared, has_examples_only
from mklvision.model.model import Model, used_views
from mklvision.model.novelty import NoveltyDetector

logger = logging.getLogger(__name__)


def train(prepared: Prepared, progress: Progress) -> Model:
    config, dataset, basis = prepared.config, prepared.collection.dataset, prepared.basis
    tags, labels, groups = list(dataset.tags), dataset.presumed_labels(), prepared.groups
    presumed, selective = labels != dataset.human_labels, _left_out_of_calibration(prepared, labels)
    if examples_only := has_examples_only(dataset):
        logger.warning(
            "No picture shows what the tag is not, so its precision is unknown, and no picture "
            "gets a yes. `search --tag` lists the most similar pictures. For a yes, add pictures "
            "without the tag."
        )
        learned, beta = learn_similarity(basis.Ks, groups, len(tags))
    else:
        _warn_of_single_groups(prepared)
        learned, beta = learn(
            prepared.Ks, labels, config.training, progress, presumed, groups, tags, selective
        )

    coef = beta[None]
    if prepared.landmark_map is not None and isinstance(prepared.Ks, Features):
        coef = prepared.landmark_map.coefficients(prepared.Ks, beta)
    used = np.flatnonzero(coef.any(axis=(0, 1)))
    coef = np.ascontiguousarray(coef[:, :, used])
    support_rows, planes = {}, {}
    for m, (name, view) in enumerate(basis.kernels.items()):
        views = basis.views[name][used]
        if config.views[name].kernel == "linear":
            factors = coef[m % len(coef)] * learned.weights[m][:, None] * view.kernel.scale
            planes[name] = factors.astype(np.float32) @ view.rows(views)
        else:
            support_rows[name] = views

    places = {digest: row for row, digest in enumerate(prepared.collection.digests)}
    rows = np.array([places[digest] for digest in basis.digests])
    weighted = [] if examples_only else used_views(list(basis.kernels), learned.weights)
    Ks = {name: K for name, K in zip(basis.kernels, basis.Ks, strict=True) if name in weighted}
    too_far = np.zeros(labels.shape, bool)
    novelty, too_far[rows] = NoveltyDetector.fit(
        config, tags, basis.kernels, Ks, basis.views, labels[rows], groups[rows], used
    )
    return Model(
        config=config,
        tags=tags,
        vocabularies=prepared.vocabularies,
        kernels=basis.kernels,
        learned=learned,
        digests=prepared.collection.digests,
        labels=dataset.human_labels,
        presumed=presumed,
        selective=selective,
        examples=dataset.example_labels,
        answers_only=~dataset.is_example,
        complete=dataset.complete,
        ignored_tags=list(dataset.ignored_tags),
        support=rows[used],
        coef=coef,
        support_rows=support_rows,
        planes=planes,
        groups=groups,
        novelty=novelty,
        too_far=too_far,
    )


def _left_out_of_calibration(prepared: Prepared, labels: Labels) -> Bools:
    """Return the selective answers, for the tags that have enough other labels."""
    if (selective := prepared.collection.dataset.selective) is None:
        return np.zeros(labels.shape, bool)
    fewer = np.minimum(*(((labels == label) & ~selective).sum(axis=0) for label in (YES, NO)))
    return np.asarray(selective & (fewer >= prepared.config.training.min_examples))


def _warn_of_single_groups(prepared: Prepared) -> None:
    dataset = prepared.collection.dataset
    for tag, column in zip(dataset.tags, dataset.presumed_labels().T, strict=True):
        if any(np.ptp(prepared.groups[column == label]) == 0 for label in (YES, NO)):
            logger.warning(
                f"The pictures with {tag!r}, or those without, are all of one group, which had to "
                "be split to cross-validate. Its figures are too good: add other pictures."
            )

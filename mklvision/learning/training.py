"""From kernels to a model."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mklkernels import Features
from mklkernels.arrays import Bools, Floats, Ints
from mklvision.base.cache import Cache
from mklvision.base.errors import MklvisionError
from mklvision.base.progress import Progress, silent
from mklvision.base.settings import Config
from mklvision.labels.answers import NO, YES
from mklvision.labels.dataset import Dataset
from mklvision.learning.learner import learn_tags
from mklvision.learning.lesson import Lesson
from mklvision.learning.maps import with_maps
from mklvision.learning.one_tag import learn_similarity
from mklvision.learning.preparation import KernelBasis, Prepared, has_examples_only
from mklvision.model.cues import NAME, Cues
from mklvision.model.exclusion import are_classes
from mklvision.model.model import Model, used_views
from mklvision.model.names import NameScorer
from mklvision.model.novelty import NoveltyDetector
from mklvision.model.parameters import Basis, Learned
from mklvision.views.networks.hub import pinned
from mklvision.views.vocabulary import Vocabulary

logger = logging.getLogger(__name__)


def train_with_maps(
    prepared: Prepared, cache: Cache, progress: Progress, earlier: Model | None = None
) -> Model:
    """Learn the tags and their places. `earlier` is the model that this one grows out of."""
    pictures = prepared.collection
    paths = dict(zip(pictures.digests, pictures.paths, strict=True))
    boxes = dict(zip(pictures.digests, pictures.dataset.boxes or (), strict=False))
    return with_maps(train(prepared, progress), paths, boxes, cache, progress, earlier)


def train(prepared: Prepared, progress: Progress) -> Model:
    config, dataset, basis = prepared.config, prepared.collection.dataset, prepared.basis
    lesson = Lesson.of(dataset, prepared.groups, config.training.min_examples)
    _warn_of_single_groups(lesson, config.training.min_examples)
    learned, beta = learn_tags(prepared.Ks, lesson, prepared.cues, config.training, progress)
    if examples_only := has_examples_only(dataset) and (learned.basis == Basis.NOTHING).all():
        logger.warning(
            "No picture shows what the tag is not, so its precision is unknown, and no picture "
            "gets a yes. `search --tag` lists the most similar pictures. For a yes, add "
            "--collection with the pictures that you want to tag."
        )
        learned, beta = learn_similarity(basis.Ks, prepared.groups, len(dataset.tags))

    coef = beta[None]
    if prepared.landmark_map is not None and isinstance(prepared.Ks, Features):
        coef = prepared.landmark_map.coefficients(prepared.Ks, beta)
    return assemble(
        config, dataset, prepared.collection.digests, lesson, prepared.vocabularies, basis,
        prepared.names, learned, coef, detect_novelty=not examples_only,
    )  # fmt: skip


def from_names(tags: Sequence[str], config: Config, cache: Cache) -> Model:
    """Return a model that knows its tags by their names alone. `config` must read names."""
    config = config.model_copy(update={"image_text": pinned(config.image_text)})
    dataset = Dataset([], tags, np.zeros((0, len(tags)), np.int8), complete=False)
    lesson, Ks = Lesson.of(dataset, np.zeros(0, np.int64), 1), np.zeros((0, 0, 0), np.float32)
    cues = Cues(np.zeros((0, len(tags))), np.zeros((0, 0)))
    learned, beta = learn_tags(Ks, lesson, cues, config.training)
    names, basis = NameScorer.for_tags(tags, config, cache), KernelBasis([], {}, {}, Ks)
    model = assemble(config, dataset, [], lesson, {}, basis, names, learned, beta[None], False)
    return with_maps(model, {}, {}, cache, silent)


def check_reads_names(config: Config, tags: Sequence[str]) -> None:
    """Refuse tags that have no example, if the settings cannot read their names."""
    if tags and not config.names:
        raise MklvisionError(
            f"The tag {tags[0]!r} has no example, and these settings do not read names. "
            "Use the preset default or accurate, or give examples."
        )


def assemble(
    config: Config, dataset: Dataset, digests: list[str], lesson: Lesson,
    vocabularies: dict[str, Vocabulary], basis: KernelBasis, names: NameScorer | None,
    learned: Learned, coef: Floats, detect_novelty: bool,
) -> Model:  # fmt: skip
    """Return the model for `coef`, which has shape (1 or n_views, n_tags, n_basis_pictures)."""
    used = np.flatnonzero(coef.any(axis=(0, 1)))
    coef = np.ascontiguousarray(coef[:, :, used])
    kernels, support_rows, planes = basis.kernels if len(used) else {}, {}, {}
    if not kernels:
        learned = replace(learned, weights=learned.weights[:0])
    for m, (name, view) in enumerate(kernels.items()):
        views = basis.views[name] if len(used) == len(basis.digests) else basis.views[name][used]
        if config.views[name].kernel == "linear":
            factors = coef[m % len(coef)] * learned.weights[m][:, None] * view.kernel.scale
            planes[name] = factors.astype(np.float32) @ view.rows(views)
        else:
            support_rows[name] = views

    places = {digest: row for row, digest in enumerate(digests)}
    rows = np.array([places[digest] for digest in basis.digests], np.int64)
    novelty, too_far = NoveltyDetector.off(len(lesson.tags)), np.zeros(lesson.labels.shape, bool)
    # A name knows the world beyond the examples, so to it no picture is unfamiliar.
    named = (learned.basis != Basis.HELD_OUT) & (learned.name_fit > 0.5)
    if detect_novelty and kernels and not named.any():
        novelty, too_far[rows] = _fit_novelty(config, lesson, basis, learned, rows, used)
    return Model(
        config=config,
        tags=list(lesson.tags),
        vocabularies=vocabularies if kernels else {},
        kernels=kernels,
        learned=learned,
        digests=digests,
        labels=dataset.human_labels,
        presumed=lesson.presumed,
        selective=lesson.selective,
        examples=dataset.example_labels,
        answers_only=~dataset.is_example,
        complete=dataset.complete,
        ignored_tags=list(dataset.ignored_tags),
        support=rows[used],
        coef=coef,
        support_rows=support_rows,
        planes=planes,
        groups=lesson.groups,
        novelty=novelty,
        too_far=too_far,
        is_sample=lesson.is_sample,
        names=names if learned.mix[NAME].any() else None,
    )


def _fit_novelty(
    config: Config, lesson: Lesson, basis: KernelBasis, learned: Learned, rows: Ints, used: Ints
) -> tuple[NoveltyDetector, Bools]:
    weighted = used_views(list(basis.kernels), learned.weights)
    Ks = {name: K for name, K in zip(basis.kernels, basis.Ks, strict=True) if name in weighted}
    labels, measured = lesson.labels[rows], learned.basis == Basis.HELD_OUT
    classes = bool(measured.any()) and are_classes(labels, lesson.tags)
    scores, groups = learned.held_out[rows], lesson.groups[rows]
    return NoveltyDetector.fit(config, Ks, labels * measured, scores, groups, used, classes)


def _warn_of_single_groups(lesson: Lesson, least: int) -> None:
    for tag, column in zip(lesson.tags, lesson.labels.T, strict=True):
        kinds = (lesson.groups[column == label] for label in (YES, NO))
        if (column == NO).any() and any(len(g) >= least and np.ptp(g) == 0 for g in kinds):
            logger.warning(
                f"The pictures with {tag!r}, or those without, are all of one group, which had to "
                "be split to cross-validate. Its figures are too good: add other pictures."
            )

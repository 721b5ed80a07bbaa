"""MKL against its alternatives on PASCAL VOC. Every setting is chosen on the training split."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from mklkernels.arrays import Floats
from mklvision.base.cache import Cache
from mklvision.base.errors import MklvisionError
from mklvision.base.files import PathLike, replacing
from mklvision.base.progress import Progress, silent
from mklvision.base.settings import REGIONS, Config
from mklvision.evaluation.baselines import BASELINES, baseline_scores
from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.labels.dataset import Dataset
from mklvision.labels.reading import read_dataset
from mklvision.learning.collection import Collection, column
from mklvision.learning.fitting import learn
from mklvision.learning.lesson import Lesson
from mklvision.learning.metrics import average_precision
from mklvision.learning.naming import Names
from mklvision.learning.preparation import prepare
from mklvision.views.extraction import Describing
from mklvision.views.presets import load_config
from mklvision.views.sources import Sources

logger = logging.getLogger(__name__)

MKL, AVERAGE = "Lp-MKL", "average"
NAMES, MKL_WITH_NAMES = "names alone", "Lp-MKL with names"


@dataclass(frozen=True)
class Results:
    tags: list[str]
    views: list[str]
    ap_method: str
    ap: dict[str, dict[str, float]]
    """By method, then by tag."""
    chosen: dict[str, str]
    """Each method's settings."""

    def mean(self, method: str) -> float:
        return float(np.mean(list(self.ap[method].values())))


def run_benchmark(
    root: PathLike,
    config: Config | PathLike = "default",
    train_split: str = "train",
    test_split: str = "val",
    powers: Sequence[float] = (),
    seed: int = 0,
    export: Path | None = None,
    progress: Progress = silent,
) -> Results:
    """Score each view, the plain average, Lp-MKL and the baselines.

    Settings that read names also give the names alone, and Lp-MKL with names, which is what
    `train` learns.

    Args:
        root: One year of a VOCdevkit.
        config: A preset's name, a TOML file, or settings.
        train_split: The split to learn from.
        test_split: The split to score.
        powers: Values of p to show besides 1 and the chosen one.
        seed: For the folds and the baselines.
        export: A .npz file for the kernels, labels and scores.
        progress: Is told of the long steps.
    """
    settings = load_config(config)
    training, testing = read_dataset(root, train_split), read_dataset(root, test_split)
    if set(training.pictures) & set(testing.pictures):
        raise MklvisionError(
            f"The splits {train_split} and {test_split} share pictures. Choose others."
        )
    if settings.names:
        training = _with_enough_examples(training, settings.training.min_examples)
    with closing(Cache()) as cache:
        prepared = prepare(
            Collection.of(training, cache, progress), settings, cache, progress, exact=True
        )
        test = Collection.of(testing, cache, progress)
        job = Describing.of(Sources(prepared.config, cache), prepared.vocabularies)
        results = job.over(test.paths, cache)
        described = list(progress(results, "Describing pictures", len(test.paths)))
        test = test.without_unreadable(described)

    tags, labels = (
        list(prepared.collection.dataset.tags),
        prepared.collection.dataset.presumed_labels(),
    )
    test_labels = test.dataset.labels_for(tags)
    scored = [t for t in range(len(tags)) if (test_labels[:, t] == YES).any()]
    if not scored:
        raise MklvisionError(f"The split {test_split} has no labels. Choose one that has.")
    Ks = cast(Floats, prepared.Ks)
    rows = [view.rows(prepared.basis.views[name]) for name, view in prepared.basis.kernels.items()]
    test_rows = [
        view.rows(column(described, name)) for name, view in prepared.basis.kernels.items()
    ]
    test_Ks = np.array(
        [
            v.kernel(A, B)
            for v, A, B in zip(prepared.basis.kernels.values(), test_rows, rows, strict=True)
        ]
    )

    everything = slice(None)
    methods: dict[str, tuple[slice, Sequence[float]]] = {
        **{name: (slice(m, m + 1), [np.inf]) for m, name in enumerate(settings.views)},
        AVERAGE: (everything, [np.inf]),
        **{f"p={p:.4g}": (everything, [p]) for p in (1, *powers)},
        MKL: (everything, settings.training.p),
    }
    lesson = Lesson.of(prepared.collection.dataset, prepared.groups, settings.training.min_examples)
    names = Names.of(prepared.cues.names, lesson)
    by_name: Floats = np.zeros((len(test_labels), len(tags)))
    if prepared.names is not None:
        methods[MKL_WITH_NAMES] = methods[MKL]
        by_name = prepared.names.scores(column(described, REGIONS))
    scores: dict[str, Floats] = {}
    chosen, weights = {}, {}
    for method, (part, ps) in progress(methods.items(), "Training MKL", len(methods)):
        choices = settings.training.model_copy(update={"p": ps, "seed": seed})
        named = method == MKL_WITH_NAMES
        learned, coef = learn(
            Ks[part], labels, choices, groups=prepared.groups, names=names if named else None
        )
        outputs = [K @ coef.T * w for K, w in zip(test_Ks[part], learned.weights, strict=True)]
        scores[method] = learned.scores(sum(outputs) + learned.bias, by_name if named else 0, 0)
        weights[method], (p, C, _) = learned.weights, learned.setting
        chosen[method] = f"p = {p:.4g}, " * (named or method == MKL) + f"C = {C:g}"
    if prepared.names is not None:
        scores[NAMES], chosen[NAMES] = by_name, "no labels are used"
    baselines = baseline_scores(rows, test_rows, labels, seed)
    for method, values, setting in progress(baselines, "Training baselines", len(BASELINES)):
        scores[method], chosen[method] = values, setting

    if export is not None:
        arrays: dict[str, Any] = {
            "views": list(settings.views), "tags": tags, "methods": list(scores),
            "train_kernels": Ks, "test_kernels": test_Ks,
            "train_labels": labels, "test_labels": test_labels,
            "train_pictures": [path.stem for path in prepared.collection.paths],
            "test_pictures": [path.stem for path in test.paths],
            "scores": list(scores.values()), "weights": weights[MKL],
        }  # fmt: skip
        with replacing(export) as temporary, temporary.open("wb") as file:
            np.savez(file, **arrays)

    def ap(values: Floats, t: int) -> float:
        known = test_labels[:, t] != UNKNOWN
        return average_precision(values[known, t], test_labels[known, t] == YES, testing.ap_method)

    table = {method: {tags[t]: ap(values, t) for t in scored} for method, values in scores.items()}
    return Results(
        [tags[t] for t in scored], list(settings.views), testing.ap_method, table, chosen
    )


def _with_enough_examples(dataset: Dataset, least: int) -> Dataset:
    """Leave out the tags that `prepare` would keep for their names, but that MKL cannot learn."""
    labels = dataset.presumed_labels()
    enough = np.minimum((labels == YES).sum(axis=0), (labels == NO).sum(axis=0)) >= least
    if not enough.any():
        raise MklvisionError(
            f"No tag has {least} pictures with it and {least} without. Choose a larger split."
        )
    for t in np.flatnonzero(~enough).tolist():
        logger.warning(f"Left out the tag {dataset.tags[t]!r}, which has too few examples.")
    return dataset.with_tags(np.flatnonzero(enough).tolist())

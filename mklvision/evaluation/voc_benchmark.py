"""MKL against its alternatives on PASCAL VOC. Every setting is chosen on the training split."""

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
from mklvision.base.settings import Config
from mklvision.evaluation.baselines import BASELINES, baseline_scores
from mklvision.labels.answers import UNKNOWN, YES
from mklvision.labels.reading import read_dataset
from mklvision.learning.collection import Collection, column
from mklvision.learning.fitting import learn
from mklvision.learning.metrics import average_precision
from mklvision.learning.preparation import prepare
from mklvision.views.extraction import Describing, Sources
from mklvision.views.presets import load_config

MKL, AVERAGE = "Lp-MKL", "average"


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
    """Score each view, the plain average, p = 1, each of `powers`, Lp-MKL and the baselines."""
    settings = load_config(config)
    training, testing = read_dataset(root, train_split), read_dataset(root, test_split)
    if set(training.pictures) & set(testing.pictures):
        raise MklvisionError(
            f"The splits {train_split} and {test_split} share pictures. Choose others."
        )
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
    scores: dict[str, Floats] = {}
    chosen, weights = {}, {}
    for method, (part, ps) in progress(methods.items(), "Training MKL", len(methods)):
        choices = settings.training.model_copy(update={"p": ps, "seed": seed})
        learned, coef = learn(Ks[part], labels, choices, groups=prepared.groups)
        outputs = [K @ coef.T * w for K, w in zip(test_Ks[part], learned.weights, strict=True)]
        scores[method], weights[method] = sum(outputs) + learned.bias, learned.weights
        chosen[method] = (
            f"p = {learned.setting.p:.4g}, " * (method == MKL) + f"C = {learned.setting.C:g}"
        )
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

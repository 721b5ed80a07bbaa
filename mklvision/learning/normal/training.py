"""From good pictures, and any real defects, to a model.

The pictures pass three times, the later ones from the cache: for a survey, for the memory banks,
and to be scored. Each fold has banks and weights of its own, made without its pictures.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from mklkernels.arrays import Floats, Ints
from mklkernels.parallel import on_all_cores, one_blas_thread, thread_map
from mklvision.base.cache import Cache
from mklvision.base.errors import MklvisionError
from mklvision.base.progress import Progress
from mklvision.base.settings import Config, DecisionSettings
from mklvision.base.wording import counted
from mklvision.labels.answers import NO, YES
from mklvision.learning.collection import Collection
from mklvision.learning.lesson import Lesson
from mklvision.learning.normal.combining import Combination, Example, combine_views
from mklvision.learning.normal.coreset import StreamingCoreset, coreset
from mklvision.learning.normal.sharpening import fit_sharpening
from mklvision.learning.normal.survey import Survey
from mklvision.learning.normal.synthetic import with_defects
from mklvision.learning.normal.threshold import with_threshold
from mklvision.learning.preparation import KernelBasis
from mklvision.learning.training import assemble
from mklvision.model.anomaly import (
    VIEWS,
    AnomalyDetector,
    AnomalyLocator,
    PatchScorer,
    anomaly_maps,
    patch_views,
)
from mklvision.model.model import Model
from mklvision.model.parameters import Learned, Setting
from mklvision.pictures.decoding import Picture, read_pixels
from mklvision.views.described import Described
from mklvision.views.extraction import Describing
from mklvision.views.networks.hub import pinned
from mklvision.views.sources import Sources
from mklvision.views.tiles import Tiles

logger = logging.getLogger(__name__)

_LEAST_GOOD = 3
_GOOD_TILES, _DEFECTIVE_TILES = 256, 128  # the real pictures or tiles that the weights learn from
_LEAST_SPREAD = np.array([0.05, 0.005, 0.002])  # for good pictures that are all alike
_REAL_WEIGHT = 4  # a real defect counts as at most this many made-up ones

Grids = list[Floats]


def settings_for_normal(config: Config) -> Config:
    """Return the settings with the network as `config.normal` needs it, and a yes from one half."""
    if "network" not in config.networks:
        raise MklvisionError(
            "Learning from good pictures needs a network, and these settings have none. "
            "Use the preset default, accurate or tiled."
        )
    tokens = config.network.tokens if config.tile else config.normal.tokens
    network = {"tokens": tokens, "merge": False, "depths": tuple(sorted({*config.normal.depths}))}
    kept = [name for name, view in config.views.items() if view.source != "image-text"]
    changes = {"network": config.network.model_copy(update=network), "names": False}
    decisions = DecisionSettings(yes=0.5, review=0.5)
    return config.with_views(kept).model_copy(update=changes | {"decisions": decisions})


def train_normal(examples: Collection, config: Config, cache: Cache, progress: Progress) -> Model:
    """Learn the one tag of `examples`. `config` is from `settings_for_normal`."""
    examples = _bounded(examples, config.normal.pictures)
    config = config.model_copy(update={"network": pinned(config.network)})
    with one_blas_thread():  # the number of threads would change which patches are chosen
        return _Trainer(examples, config, cache, progress).model()


def _bounded(examples: Collection, most: int) -> Collection:
    """Return at most this many of each kind, ordered by hash, which is as good as at random."""
    order, labels = np.argsort(examples.digests), examples.dataset.labels[:, 0]
    good, defective = (order[labels[order] == label] for label in (NO, YES))
    if len(good) < _LEAST_GOOD:
        raise MklvisionError(
            f"It takes at least {_LEAST_GOOD} different good pictures, and the data has "
            f"{len(good)}. Add some; 20 or more are best."
        )
    if len(good) > most:
        logger.info(f"Learning from {most:,} of the {counted(len(good), 'good picture')}.")
    return examples.take([*good[:most], *defective[:most]])


class _Trainer:
    def __init__(
        self, examples: Collection, config: Config, cache: Cache, progress: Progress
    ) -> None:
        self._config, self._cache, self._progress = config, cache, progress
        self._job, survey = Describing.of_patches(Sources(config, cache), VIEWS), Survey()
        results, self._tiles = [], 1
        described = self._describe(examples.paths, len(examples.paths), "Describing pictures")
        for result, label in zip(described, examples.dataset.labels[:, 0], strict=True):
            if result.error is None:
                survey.add(grids := self._grids(result), label == NO)
                self._tiles = max(self._tiles, round(grids[0][..., 0].size / config.network.tokens))
            results.append(replace(result, views={}))
        self._examples = _bounded(examples.without_unreadable(results), config.normal.pictures)
        self._good = self._examples.dataset.labels[:, 0] == NO
        self._groups = survey.groups(self._good, self._examples.dataset.groups)
        self._folds = _deal(self._groups, int(self._good.sum()), config.training.folds)
        self._projections = survey.scorers()

    def model(self) -> Model:
        scorers, *by_fold = self._with_banks()
        combined_by_fold, sharpening = self._learn(by_fold)
        combined = Combination.mean(combined_by_fold)
        peaks = self._held_out_peaks(list(map(_weighted, by_fold, combined_by_fold, strict=True)))
        good = peaks[self._good].astype(np.float64)
        detector = AnomalyDetector(
            _weighted(scorers, combined),
            np.median(good, axis=0),
            np.maximum(good.std(axis=0), _LEAST_SPREAD),
            sharpening,
            _shares(combined.weights, self._config.network.depths),
        )
        return with_threshold(self._assembled(detector, detector.scores(peaks)))

    def _describe(self, pictures: Iterable[Picture], total: int, step: str) -> Iterable[Described]:
        return self._progress(self._job.over(pictures, self._cache), step, total)

    def _grids(self, result: Described) -> Grids:
        if result.error is not None:
            raise MklvisionError(
                f"{result.picture} can no longer be read: {result.error}. Train again."
            )
        return patch_views(result.views, len(self._config.network.depths))

    def _projected(self, pictures: Iterable[Picture], total: int, step: str) -> Iterator[Grids]:
        for result in self._describe(pictures, total, step):
            yield list(
                map(PatchScorer.project, self._projections, self._grids(result), strict=True)
            )

    def _real(self, rows: Sequence[int] | Ints, step: str) -> Iterator[Grids]:
        paths = self._examples.paths
        return self._projected([paths[row] for row in rows], len(rows), step)

    def _with_banks(self) -> list[list[PatchScorer]]:
        """Return the scorers with banks of all good pictures, and then of all but each fold."""
        size, (*networks, fine) = self._config.normal.bank, self._projections
        folds, rows = range(self._folds.max() + 1), np.flatnonzero(self._good)
        streams = [[StreamingCoreset(size) for _ in folds] for _ in networks]
        for row, grids in zip(rows, self._real(rows, "Choosing good patches"), strict=True):
            for own, grid in zip(streams, grids, strict=False):
                own[self._folds[row]].add(grid[..., :-1].reshape(-1, grid.shape[2] - 1))
        parts = [list(on_all_cores(StreamingCoreset.points, own)) for own in streams]

        def without(fold: int) -> list[PatchScorer]:
            kept = (np.vstack([own[f] for f in folds if f != fold]) for own in parts)
            pairs = zip(networks, kept, strict=True)
            return [*(replace(s, bank=coreset(points, size)) for s, points in pairs), fine]

        return list(on_all_cores(without, [-1, *folds]))

    def _learn(self, by_fold: list[list[PatchScorer]]) -> tuple[list[Combination], Floats]:
        """Return the weights from the examples of all but each fold, and the sharpening."""
        good = np.flatnonzero(self._good)[: max(_GOOD_TILES // self._tiles, 16)]
        defective = np.flatnonzero(~self._good)[: max(_DEFECTIVE_TILES // self._tiles, 16)]
        real = np.concatenate([good, defective])
        # The first of each fold come first, so that every fold leaves examples to the others.
        firsts = np.unique(self._folds[self._good], return_index=True)[1]
        sources = np.resize(list(dict.fromkeys([*firsts, *good])), self._config.normal.synthetic)
        weight = min(_REAL_WEIGHT, max(len(sources) / max(len(defective), 1), 1))
        examples = [
            self._real_example(row, self._features(by_fold, row, grids), weight)
            for row, grids in zip(real, self._real(real, "Measuring distances"), strict=True)
        ]
        examples += self._synthetic_examples(sources, by_fold)
        folds = self._folds[np.concatenate([real, sources])]

        def without(fold: int) -> Combination:
            kept = [example for example, own in zip(examples, folds, strict=True) if own != fold]
            return combine_views(kept, self._config.normal, self._config.training.seed)

        left_out = range(len(by_fold))
        fits = on_all_cores(without, left_out)
        combinations = list(self._progress(fits, "Weighting the views", len(left_out)))
        return combinations, fit_sharpening(examples, self._config.training.seed)

    def _features(self, by_fold: list[list[PatchScorer]], row: int, grids: Grids) -> Grids:
        return list(map(PatchScorer.features, by_fold[self._folds[row]], grids, strict=True))

    def _real_example(self, row: int, features: Grids, weight: float) -> Example:
        if self._good[row]:
            return Example(features, [])
        boxes, (rows, columns, _) = self._examples.dataset.boxes, features[-1].shape
        covers = [box.cover(rows, columns) for box in boxes[row]] if boxes else []
        return Example(features, covers or [np.ones((rows, columns))], bool(covers), weight)

    def _synthetic_examples(
        self, sources: Ints, by_fold: list[list[PatchScorer]]
    ) -> Iterator[Example]:
        """Yield a copy of each source with defects. Of a picture in tiles, one tile will do."""
        config, paths, masks = self._config, self._examples.paths, list[list[Floats]]()

        def spoil(number: int, path: Path) -> Image.Image:
            rng = np.random.default_rng([config.training.seed, number])
            tiles = list(Tiles(read_pixels(path, config.pixels), config.tile).each())
            pixels, own = with_defects(tiles[rng.integers(len(tiles))], number, rng)
            masks.append(own)
            return Image.fromarray(pixels)

        pictures = (spoil(number, paths[row]) for number, row in enumerate(sources))
        projected = self._projected(pictures, len(sources), "Making up defects")
        for row, grids in zip(sources, projected, strict=True):
            size = grids[-1].shape[1::-1]
            covers = [cv2.resize(m, size, interpolation=cv2.INTER_AREA) for m in masks.pop(0)]
            defects = [np.asarray(cover, np.float32) for cover in covers if cover.any()]
            yield Example(self._features(by_fold, row, grids), defects)

    def _held_out_peaks(self, by_fold: list[list[PatchScorer]]) -> Floats:
        def peaks(pair: tuple[Described, int]) -> Floats:
            result, fold = pair
            return np.asarray(anomaly_maps(by_fold[fold], self._grids(result)).max(axis=(0, 1)))

        results = self._describe(self._examples.paths, len(self._folds), "Setting the threshold")
        return np.array(list(thread_map(peaks, zip(results, self._folds, strict=True))))

    def _assembled(self, detector: AnomalyDetector, held_out: Floats) -> Model:
        config, dataset, digests = self._config, self._examples.dataset, self._examples.digests
        learned = replace(
            Learned.plain(Setting(config.normal.p, config.normal.C), 0, len(digests), 1),
            held_out=held_out[:, None].astype(np.float32),
        )
        lesson = Lesson.of(dataset, self._groups, 1)
        basis, coef = KernelBasis([], {}, {}, np.zeros((0, 0, 0), np.float32)), np.zeros((1, 1, 0))
        model = assemble(config, dataset, digests, lesson, {}, basis, None, learned, coef, False)
        boxes = {d: own for d, own in zip(digests, dataset.boxes or (), strict=False) if own}
        locator = AnomalyLocator.of_detector(detector)
        return replace(model, is_sample=False, locator=locator, boxes=boxes)


def _deal(groups: Ints, n_good: int, n_folds: int) -> Ints:
    """Return each picture's fold. The good ones come first, and their groups are dealt by size."""
    counts = np.bincount(groups[:n_good], minlength=groups.max() + 1)
    if (n_groups := int(np.count_nonzero(counts))) < 2:
        logger.warning(
            "The good pictures are all of one group, which had to be split to set the threshold. "
            "Expect more false alarms: add pictures of other parts."
        )
        return np.arange(len(groups)) % min(n_folds, n_good)
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    return np.asarray(ranks[groups] % min(n_folds, n_groups))


def _weighted(scorers: list[PatchScorer], combination: Combination) -> list[PatchScorer]:
    pairs = zip(scorers, combination.coefficients, strict=True)
    return [replace(scorer, plane=own[:-1], factor=own[-1:]) for scorer, own in pairs]


def _shares(weights: Floats, depths: Sequence[float]) -> dict[str, float]:
    names = [f"{kind}-{100 * depth:.0f}" for depth in depths for kind in ("tokens", "distance")]
    shares = (weights / weights.sum()).ravel()[:-1].tolist()
    return dict(zip([*names, "flaws"], shares, strict=True))

"""`Tagger`, the library's front door."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Self, Unpack

from mklkernels.workers import Workers, current_workers, using
from mklvision.base.cache import Cache
from mklvision.base.errors import MklvisionError
from mklvision.base.files import PathLike, check_writable
from mklvision.base.progress import Progress, silent
from mklvision.base.settings import Config, Wanted, with_goals
from mklvision.cluster import on_ray
from mklvision.evaluation.comparison import Comparison, compare, earlier_quality, regressions
from mklvision.evaluation.quality import Evaluation, Trial, measure
from mklvision.labels.assembling import pick_tags
from mklvision.labels.hierarchy import match_tags
from mklvision.labels.options import ReadOptions
from mklvision.labels.reading import Data, read_dataset
from mklvision.learning.collection import Collection, Skipped
from mklvision.learning.extending import prepare_more, worth_adding
from mklvision.learning.preparation import collect, prepare
from mklvision.learning.training import train
from mklvision.model.annotation import Annotation, annotations_of, with_answers
from mklvision.model.model import Model
from mklvision.model.scoring import extractor_for, score_pictures
from mklvision.model.storage import load_model, save_model
from mklvision.pictures.inputs import PictureInput, expand
from mklvision.pruning.pipeline import Pruning, prune
from mklvision.search.index import Hit, Index
from mklvision.search.stored import IndexStore
from mklvision.views.presets import load_config

logger = logging.getLogger(__name__)


class Tagger:
    """Tags pictures. Make one with `Tagger.train` or `Tagger.load`.

    `data` is a folder, a label file or a `Dataset`, or a list of them; `reading` are the options of
    `read_dataset`. `ray` is "local" or a cluster's address. Bad input raises `MklvisionError`.
    Notices, such as skipped pictures, go to the `mklvision` logger.
    """

    def __init__(self, model: Model) -> None:
        self.model = model

    @classmethod
    def train(
        cls,
        data: Data,
        config: Config | PathLike = "default",
        *,
        split: str | None = None,
        progress: Progress = silent,
        ray: str | None = None,
        **reading: Unpack[ReadOptions],
    ) -> Self:
        """Learn tags. `config` is a preset's name or a TOML file."""
        settings, dataset = load_config(config), read_dataset(data, split, **reading)
        _check_goals(settings, dataset.tags)
        with on_ray(ray), closing(Cache()) as cache:
            collection = collect(dataset, cache, progress)
            return cls(train(prepare(collection, settings, cache, progress), progress))

    def retrain(
        self,
        data: Data,
        config: Config | PathLike | None = None,
        *,
        split: str | None = None,
        progress: Progress = silent,
        ray: str | None = None,
        **reading: Unpack[ReadOptions],
    ) -> tuple[Self, Evaluation]:
        """Learn from this model's examples and more.

        Returns the new tagger, and this one's quality on the same pictures and labels as the new
        one's `expected_quality`.
        """
        settings = self.model.config if config is None else load_config(config)
        dataset = read_dataset(data, split, **reading)
        _check_goals(settings, [*self.tags, *dataset.tags])
        with on_ray(ray), closing(Cache()) as cache:
            added = collect(
                worth_adding(self.model, dataset, bool(reading.get("tags"))), cache, progress
            )
            model = train(prepare_more(self.model, added, settings, cache, progress), progress)
            before = earlier_quality(self.model, model, added, cache, progress)
        new = type(self)(model)
        for phrase in self.regressions(new):
            logger.warning(f"The new model is worse: {phrase}.")
        return new, before or self.expected_quality()

    def regressions(self, new: Self) -> list[str]:
        """Return a phrase for each tag that the retrained tagger `new` lost, or is worse at."""
        return regressions(self.model, new.model)

    def prune(
        self,
        data: Data,
        *,
        tolerance: float = 0.01,
        upward: bool = False,
        split: str | None = None,
        progress: Progress = silent,
        ray: str | None = None,
        **reading: Unpack[ReadOptions],
    ) -> tuple[Self, Pruning]:
        """Return a tagger with cheaper views, trained on `data`, and the steps that led to it."""
        dataset = read_dataset(data, split, **reading)
        with on_ray(ray), closing(Cache()) as cache:
            model, pruning = prune(self.model, dataset, tolerance, upward, cache, progress)
        return type(self)(model), pruning

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return cls(load_model(path))

    def save(self, path: PathLike, bundle: bool = False) -> None:
        """With `bundle`, the file holds the network too, and works on a machine that is offline."""
        save_model(self.model, path, bundle)

    @property
    def tags(self) -> list[str]:
        return list(self.model.tags)

    @property
    def view_weights(self) -> dict[str, dict[str, float]]:
        """For each tag, each view's share of the kernel, largest first."""
        return self.model.view_weights

    def aiming_at(self, precision: Wanted = None, recall: Wanted = None) -> Self:
        """Return a tagger that has other goals: a share for all tags, or a dict by tag."""
        config = with_goals(self.model.config, precision, recall)
        if config != self.model.config:
            _check_goals(config, [*self.tags, *self.model.config.decisions.tags])
        return type(self)(replace(self.model, config=config))

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Return a tagger that has other names for some tags."""
        return type(self)(replace(self.model, tags=[names.get(tag, tag) for tag in self.tags]))

    def annotate(
        self, pictures: PictureInput | Iterable[PictureInput], ray: str | None = None
    ) -> list[Annotation]:
        """Return an annotation for every picture given, or in a given folder, in order."""
        return list(self.stream(pictures, ray))

    def stream(
        self, pictures: PictureInput | Iterable[PictureInput], ray: str | None = None
    ) -> Iterator[Annotation]:
        """Like `annotate`, but yield them as they are ready, in constant memory."""
        with on_ray(ray):
            return with_answers(self._predict(pictures, current_workers()), self.model)

    def _predict(
        self, pictures: PictureInput | Iterable[PictureInput], workers: Workers | None
    ) -> Iterator[Annotation]:
        with closing(Cache()) as cache:
            with using(workers):  # not across a yield, where the caller's own code runs
                batches = score_pictures(self.model, expand(pictures), cache)
            for batch, outputs in IndexStore(self.model, cache).passing(batches):
                for result in batch:
                    if result.error is not None:
                        Skipped.of(result).announce()
                yield from annotations_of(self.model, batch, outputs)

    def index(self, pictures: PathLike | Iterable[PathLike], progress: Progress = silent) -> Index:
        """Return files and folders ready to search. What was annotated is not scored again."""
        places = [pictures] if isinstance(pictures, str | os.PathLike) else pictures
        return Index.of(self.model, places, progress)

    def search(
        self,
        pictures: PathLike | Iterable[PathLike],
        *,
        like: PictureInput | None = None,
        tag: str | None = None,
        top: int = 20,
        progress: Progress = silent,
    ) -> list[Hit]:
        """Return the pictures that are most `like` an example, or most likely to have a `tag`."""
        if tag is not None and like is None:
            pick_tags(self.tags, [tag])  # a typing error should not wait for the index
            return self.index(pictures, progress).with_tag(tag, top)
        if like is not None and tag is None:
            if isinstance(like, str | os.PathLike) and not Path(like).is_file():
                raise MklvisionError(f"There is no picture {like}. Check the path.")
            with closing(Cache()) as cache, ThreadPoolExecutor(1) as pool:
                # Loading the network takes as long as opening a large index, so both go at once.
                pool.map(extractor_for(self.model, cache).describe, islice(expand(like), 1))
                index = self.index(pictures, progress)
            return index.like(like, top)
        raise MklvisionError("Search either by --like PICTURE or by --tag TAG.")

    def evaluate(
        self,
        data: Data,
        *,
        split: str | None = None,
        report: PathLike | None = None,
        progress: Progress = silent,
        ray: str | None = None,
        **reading: Unpack[ReadOptions],
    ) -> Evaluation:
        """Measure the model on labelled pictures. `report` names an HTML page to write."""
        if report is not None:
            check_writable(Path(report))
            if Path(report).suffix.lower() not in (".html", ".htm"):
                raise MklvisionError(f"The report is a web page. End the name {report} in .html.")
        dataset = read_dataset(data, split, testing=True, **reading)
        with on_ray(ray), closing(Cache()) as cache:
            trial = Trial.run(self.model, dataset, cache, progress)
            evaluation = measure(self.model, trial)
            if report is not None:
                from mklvision.evaluation.report import write_report  # only it needs Jinja

                write_report(self.model, trial, evaluation, Path(report), cache)
        return evaluation

    def compare(self, new: Self, data: Data, needed: Iterable[str] = ()) -> Comparison:
        """Hold this tagger against one that was trained on `data`, by held-out scores.

        Tags that `new` lacks count against it only if they are `needed`.
        """
        with closing(Cache()) as cache:
            pictures = Collection.of(read_dataset(data), cache, silent)
            return compare(self.model, new.model, pictures, cache, silent, list(needed))

    def expected_quality(self) -> Evaluation:
        """Estimate the same figures by cross-validation on the training pictures."""
        return measure(self.model, Trial.held_out(self.model))


def _check_goals(config: Config, tags: Iterable[str]) -> None:
    known = match_tags(config.decisions.tags, tags)
    if unknown := [tag for tag in config.decisions.tags if tag not in known]:
        raise MklvisionError(f"A goal is set for {unknown[0]!r}, which is no tag. Check its name.")

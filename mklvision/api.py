"""`Tagger`, the library's front door."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from mklvision.base.remote import shown
from mklvision.base.settings import Config, Wanted, with_goals
from mklvision.cluster import on_ray
from mklvision.evaluation.comparison import Comparison, compare, earlier_quality, regressions
from mklvision.evaluation.quality import Evaluation, Trial, measure
from mklvision.evaluation.spot_check import SpotChecks, spot_check
from mklvision.export.tables import TableFile
from mklvision.labels.assembling import pick_tags
from mklvision.labels.hierarchy import match_tags, tidy
from mklvision.labels.options import ReadOptions
from mklvision.labels.reading import Data, read_dataset
from mklvision.learning.collection import Collection, Skipped
from mklvision.learning.extending import prepare_more, worth_adding
from mklvision.learning.preparation import collect, prepare
from mklvision.learning.training import check_reads_names, from_names, train_with_maps
from mklvision.learning.unlabelled import with_collection, with_named_tags
from mklvision.model.annotation import Annotation, annotations_of, with_answers
from mklvision.model.located import Located
from mklvision.model.locating import check_locates, locate_pictures
from mklvision.model.model import Model
from mklvision.model.scoring import extractor_for, score_pictures
from mklvision.model.storage import load_model, save_model
from mklvision.pictures.inputs import PictureFiles, PictureInput, expand
from mklvision.pruning.pipeline import Pruning, prune
from mklvision.search.index import Index
from mklvision.search.listing import Places
from mklvision.search.ranking import Hit
from mklvision.search.stored import IndexStore
from mklvision.search.words import search_text, settings_for_words
from mklvision.views.presets import load_config

logger = logging.getLogger(__name__)

Tags = Sequence[str] | Mapping[str, str]


class Tagger:
    """Tags pictures. Make one with `Tagger.train`, `Tagger.from_names` or `Tagger.load`.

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
        collection: Places | None = None,
        names: Tags = (),
        split: str | None = None,
        progress: Progress = silent,
        ray: str | None = None,
        **reading: Unpack[ReadOptions],
    ) -> Self:
        """Learn tags from labelled pictures.

        Args:
            data: The labels.
            config: A preset's name, a TOML file, or settings.
            collection: The files or folders that are to be tagged. They show what else there is
                besides the examples, and bring the answers that people have given on them.
            names: More tags, which need no example. See `from_names`.
            split: Which split of `data` to take, if not `train`.
            progress: Is told of the long steps.
            ray: "local" or a cluster's address.
            reading: The options of `read_dataset`.
        """
        settings = _describing(load_config(config), names)
        dataset, pictures = read_dataset(data, split, **reading), _files(collection)
        _check_tags(settings, dataset.tags, names)
        with on_ray(ray), closing(Cache()) as cache:
            examples = collect(dataset, cache, progress)
            examples = with_named_tags(examples, names) if names else examples
            examples = (
                with_collection(examples, pictures, cache, progress) if pictures else examples
            )
            return cls(
                train_with_maps(prepare(examples, settings, cache, progress), cache, progress)
            )

    @classmethod
    def from_names(
        cls,
        names: Tags,
        config: Config | PathLike = "default",
        *,
        collection: Places | None = None,
        progress: Progress = silent,
        ray: str | None = None,
    ) -> Self:
        """Return a tagger for tags that have no example.

        Args:
            names: The tags, in any language that the network knows; or a dict from each to a
                longer description, which may be empty.
            config: A preset's name, a TOML file, or settings. They must read names.
            collection: The files or folders that are to be tagged. If people have answered for
                some of them, it learns from those answers too.
            progress: Is told of the long steps.
            ray: "local" or a cluster's address.
        """
        settings, named = _describing(load_config(config), names), with_named_tags(None, names)
        if not (tags := list(named.dataset.tags)):
            raise MklvisionError("Name at least one tag, such as --tags dog,beach.")
        _check_tags(settings, [], tags)
        with on_ray(ray), closing(Cache()) as cache:
            if pictures := _files(collection):
                named = with_collection(named, pictures, cache, progress)
            if named.dataset.human_labels.any():
                return cls(
                    train_with_maps(prepare(named, settings, cache, progress), cache, progress)
                )
            return cls(from_names(tags, settings, cache))

    def retrain(
        self,
        data: Data,
        config: Config | PathLike | None = None,
        *,
        collection: Places | None = None,
        names: Tags = (),
        split: str | None = None,
        progress: Progress = silent,
        ray: str | None = None,
        **reading: Unpack[ReadOptions],
    ) -> tuple[Self, Evaluation]:
        """Learn from this model's examples and more.

        Returns the new tagger, and this one's quality on the same pictures and labels as the new
        one's `expected_quality`. Without a `collection`, it keeps any that this model learned from.
        The arguments are those of `train`; `config` is by default this model's.
        """
        settings = _describing(self.model.config if config is None else load_config(config), names)
        dataset = read_dataset(data, split, **reading)
        _check_tags(settings, [*self.tags, *dataset.tags], names)
        with on_ray(ray), closing(Cache()) as cache:
            added = collect(
                worth_adding(self.model, dataset, bool(reading.get("tags"))), cache, progress
            )
            added = with_named_tags(added, names, self.tags) if names else added
            prepared = prepare_more(
                self.model, added, settings, cache, progress, _files(collection)
            )
            model = train_with_maps(prepared, cache, progress, self.model)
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

    @property
    def name_weights(self) -> dict[str, float]:
        """For each tag, its name's share in the score: 1 with no example, 0 if it misleads."""
        return self.model.name_weights

    def aiming_at(self, precision: Wanted = None, recall: Wanted = None) -> Self:
        """Return a tagger that has other goals: a share for all tags, or a dict by tag."""
        config = with_goals(self.model.config, precision, recall)
        if config != self.model.config:
            _check_goals(config, [*self.tags, *self.model.config.decisions.tags])
        return type(self)(replace(self.model, config=config))

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Return a tagger that has other names for some tags."""
        checks = {names.get(tag, tag): check for tag, check in self.model.checks.items()}
        boxes = {
            d: [replace(b, tag=names.get(b.tag, b.tag)) for b in own]
            for d, own in self.model.boxes.items()
        }
        tags = [names.get(tag, tag) for tag in self.tags]
        return type(self)(replace(self.model, tags=tags, checks=checks, boxes=dict(boxes)))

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

    def locate(
        self,
        pictures: PictureInput | Iterable[PictureInput],
        everything: bool = False,
        ray: str | None = None,
    ) -> list[Located]:
        """Return each picture's tags, with a map for each, and boxes for its yeses and reviews.

        Args:
            pictures: Files, folders or pictures in memory, as for `annotate`.
            everything: Whether to give the best box of every other tag too.
            ray: "local" or a cluster's address.
        """
        return list(self.stream_located(pictures, everything, ray))

    def stream_located(
        self,
        pictures: PictureInput | Iterable[PictureInput],
        everything: bool = False,
        ray: str | None = None,
    ) -> Iterator[Located]:
        """Like `locate`, but yield them as they are ready, in constant memory."""
        check_locates(self.model)
        with on_ray(ray):
            return self._locate(pictures, everything, current_workers())

    def _locate(
        self,
        pictures: PictureInput | Iterable[PictureInput],
        everything: bool,
        workers: Workers | None,
    ) -> Iterator[Located]:
        with closing(Cache()) as cache:
            with using(workers):
                found = locate_pictures(
                    self.model, expand(pictures), cache, everything, answers=True
                )
            for each in found:
                if each.annotation.error is not None:
                    Skipped(
                        shown(each.annotation.path or "a picture"), each.annotation.error
                    ).announce()
                yield each

    def index(self, pictures: PathLike | Iterable[PathLike], progress: Progress = silent) -> Index:
        """Return files and folders ready to search. What was annotated is not scored again."""
        return Index.of(self.model, pictures, progress)

    def search(
        self,
        pictures: PathLike | Iterable[PathLike],
        *,
        like: PictureInput | None = None,
        tag: str | None = None,
        text: str | None = None,
        top: int = 20,
        progress: Progress = silent,
    ) -> list[Hit]:
        """Return the best matches for one of `like`, `tag` and `text`.

        Args:
            pictures: Files, or folders to search.
            like: An example picture.
            tag: One of the model's tags.
            text: Any words. A model with no image-text network takes that of `default`.
            top: How many to return.
            progress: Is told of the pictures that are new to the index.
        """
        if text is not None and like is None and tag is None:
            config = settings_for_words(self.model.config)
            return search_text(pictures, text, top, config, progress=progress)
        if tag is not None and like is None and text is None:
            pick_tags(self.tags, [tag])  # a typing error should not wait for the index
            return self.index(pictures, progress).with_tag(tag, top)
        if like is not None and tag is None and text is None:
            if isinstance(like, str | os.PathLike) and not Path(like).is_file():
                raise MklvisionError(f"There is no picture {like}. Check the path.")
            with closing(Cache()) as cache, ThreadPoolExecutor(1) as pool:
                # Loading the network takes as long as opening a large index, so both go at once.
                pool.map(extractor_for(self.model, cache).describe, islice(expand(like), 1))
                index = self.index(pictures, progress)
            return index.like(like, top)
        raise MklvisionError("Search by one of --text WORDS, --like PICTURE and --tag TAG.")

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

    def spot_check(
        self,
        pictures: Places,
        table: PathLike | None = None,
        *,
        size: int = 30,
        tags: Sequence[str] = (),
        progress: Progress = silent,
        ray: str | None = None,
    ) -> tuple[Self, SpotChecks]:
        """Measure each tag's precision by people's answers to a random sample of its yeses.

        Call it again once the sample is answered. Returns a tagger that holds the results, with a
        higher threshold for each tag that fell short of its goal, and what was found.

        Args:
            pictures: The files or folders that the precision is wanted for.
            table: A .csv or .jsonl file. Its answers are taken, and any open questions replace it.
            size: How many yeses of each tag to ask about.
            tags: The tags to check, if not all. * matches anything.
            progress: Is told of the long steps.
            ray: "local" or a cluster's address.
        """
        if size < 1:
            raise MklvisionError(f"A sample needs at least one picture, not {size}. Try 30.")
        chosen, files = pick_tags(self.tags, tags) if tags else self.tags, _files(pictures)
        if output := None if table is None else TableFile(table):
            if not output.is_read_back:
                raise MklvisionError(f"No answers are read from {table}. End its name in .csv.")
            output.take_edits()
        with on_ray(ray), closing(Cache()) as cache:
            model, found = spot_check(self.model, files, chosen, size, cache, progress)
        if output and found.questions:
            output.write(found.questions)
        return type(self)(model), found

    def compare(self, new: Self, data: Data, needed: Iterable[str] = ()) -> Comparison:
        """Hold this tagger against one that was trained on `data`, by held-out scores.

        Tags that `new` lacks count against it only if they are `needed`.
        """
        with closing(Cache()) as cache:
            pictures = Collection.of(read_dataset(data), cache, silent)
            return compare(self.model, new.model, pictures, cache, silent, list(needed))

    def expected_quality(self) -> Evaluation:
        """Estimate the same figures by cross-validation on the training pictures.

        Picked examples cannot show a precision on other pictures, so with those it is None.
        """
        return measure(self.model, Trial.held_out(self.model))


def _check_tags(config: Config, taught: Sequence[str], names: Tags) -> None:
    """Refuse a goal for no tag, and names with no example if the settings cannot read them."""
    _check_goals(config, [*taught, *names])
    known = match_tags(names, taught)
    check_reads_names(config, [name for name in names if name not in known])


def _check_goals(config: Config, tags: Iterable[str]) -> None:
    known = match_tags(config.decisions.tags, tags)
    if unknown := [tag for tag in config.decisions.tags if tag not in known]:
        raise MklvisionError(f"A goal is set for {unknown[0]!r}, which is no tag. Check its name.")


def _describing(config: Config, names: Tags) -> Config:
    if isinstance(names, str):
        raise TypeError("names takes a list of tags, or a dict from tags to descriptions.")
    given = (
        {tidy(n): text for n, text in names.items() if text} if isinstance(names, Mapping) else {}
    )
    return config.model_copy(update={"descriptions": config.descriptions | given})


def _files(places: Places | None) -> list[Path]:
    return [] if places is None else PictureFiles.among(places)

"""`Tagger`, the library's front door."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Self

from mklvision.cache import Cache
from mklvision.config import Config, load_config
from mklvision.datasets import Dataset, read_dataset
from mklvision.evaluation.report import Evaluation, evaluate, expected_quality
from mklvision.files import PathLike
from mklvision.progress import Progress, silent
from mklvision.tagger.annotation import Annotation, Given, annotation_of, expand, score_pictures
from mklvision.tagger.collection import Skipped
from mklvision.tagger.model import Model
from mklvision.tagger.storage import load_model, save_model
from mklvision.tagger.training import prepare, train


class Tagger:
    """Tags pictures. Make one with `Tagger.train` or `Tagger.load`.

    Bad input raises `MklvisionError`. Notices, such as skipped pictures, go to the `mklvision`
    logger.
    """

    def __init__(self, model: Model) -> None:
        self.model = model

    @classmethod
    def train(
        cls,
        data: Dataset | PathLike,
        config: Config | PathLike = "default",
        *,
        split: str | None = None,
        progress: Progress = silent,
    ) -> Self:
        """Learn the tags of a folder per tag, a VOCdevkit folder or a `Dataset`.

        `config` is a preset's name or a TOML file.
        """
        settings, dataset = load_config(config), read_dataset(data, split)
        with closing(Cache()) as cache:
            return cls(train(prepare(dataset, settings, cache, progress), progress))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return cls(load_model(path))

    def save(self, path: PathLike) -> None:
        save_model(self.model, path)

    @property
    def tags(self) -> list[str]:
        return list(self.model.tags)

    @property
    def view_weights(self) -> dict[str, dict[str, float]]:
        """For each tag, each view's share of the kernel, largest first."""
        weights = self.model.learned.weights
        shares = (weights / weights.sum(axis=0)).T.tolist()
        return {
            tag: dict(sorted(zip(self.model.kernels, row, strict=True), key=lambda pair: -pair[1]))
            for tag, row in zip(self.tags, shares, strict=True)
        }

    def annotate(self, pictures: Given | Iterable[Given]) -> list[Annotation]:
        """Return an annotation for every picture given, or in a given folder, in order."""
        return list(self.stream(pictures))

    def stream(self, pictures: Given | Iterable[Given]) -> Iterator[Annotation]:
        """Like `annotate`, but yield them as they are ready, in constant memory."""
        with closing(Cache()) as cache:
            for result, scores in score_pictures(self.model, expand(pictures), cache):
                if result.error is not None:
                    Skipped.of(result).announce()
                yield annotation_of(self.model, result, scores)

    def evaluate(
        self, data: Dataset | PathLike, *, split: str | None = None, progress: Progress = silent
    ) -> Evaluation:
        """Measure the model on labelled pictures."""
        dataset = read_dataset(data, split, testing=True)
        with closing(Cache()) as cache:
            return evaluate(self.model, dataset, cache, progress)

    def expected_quality(self) -> Evaluation:
        """Estimate the same figures by cross-validation on the training pictures."""
        return expected_quality(self.model)

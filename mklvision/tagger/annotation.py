"""From pictures to scores and decisions, as a stream."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mklkernels.arrays import Floats
from mklkernels.parallel import on_all_cores
from mklvision.cache import Cache
from mklvision.config import DecisionSettings
from mklvision.errors import MklvisionError
from mklvision.files import PathLike
from mklvision.folders import find_pictures
from mklvision.images import FORMATS, Picture, Pixels
from mklvision.tagger.model import BATCH, Model
from mklvision.views.extraction import Described, Extractor, Sources

Given = PathLike | Image.Image | Pixels
"""A picture file, a folder of them, a Pillow image, or an RGB array of bytes."""


@dataclass(frozen=True)
class Annotation:
    """What the model says about one picture."""

    path: Path | None
    """None for a picture that was given in memory."""
    probabilities: dict[str, float] = field(default_factory=dict)
    """By tag, most likely first."""
    decisions: dict[str, str] = field(default_factory=dict)
    """By tag: "yes", "review" or "no"."""
    error: str | None = None
    """Why the picture could not be read. It then has no probabilities."""
    unfamiliar: bool = False
    """Whether it is unlike every training picture. It then gets no yes from the model."""
    digest: str = ""
    """The hash of its content."""

    @property
    def tags(self) -> list[str]:
        """The tags that got a yes."""
        return [tag for tag, decision in self.decisions.items() if decision == "yes"]


def expand(pictures: Given | Iterable[Given]) -> Iterator[Picture]:
    """Yield every picture that is given, or is in a given folder."""
    single = isinstance(pictures, str | os.PathLike | Image.Image) or getattr(
        pictures, "ndim", 0
    ) in (2, 3)
    given: Any = [pictures] if single else pictures
    for item in given:
        if isinstance(item, np.ndarray):
            if item.dtype != np.uint8 or item.shape[2:] not in ((), (3,), (4,)):
                raise MklvisionError(
                    f"An array of {item.dtype} with shape {item.shape} is not a picture. "
                    "Pass uint8 RGB values with shape (height, width, 3)."
                )
            yield Image.fromarray(item)
        elif isinstance(item, Image.Image):
            yield item
        elif Path(item).is_dir():
            yield from find_pictures(Path(item))
        else:
            yield Path(item)


def score_pictures(
    model: Model, pictures: Iterable[Picture], cache: Cache
) -> Iterator[tuple[Described, Floats | None]]:
    """Yield each picture with its scores, or with None if it is unreadable."""
    extractor = Extractor(Sources(model.config, cache), model.vocabularies, model.kernels)
    described = on_all_cores(extractor.describe, pictures)
    while batch := list(islice(described, BATCH)):
        views = [result.views for result in batch if result.error is None]
        scores = iter(model.scores(views) if views else ())
        for result in batch:
            yield result, next(scores) if result.error is None else None


def annotation_of(model: Model, result: Described, scores: Floats | None) -> Annotation:
    path = result.picture if isinstance(result.picture, Path) else None
    if scores is None:
        return Annotation(path, error=result.error)
    values = model.probabilities(scores)
    probabilities = {model.tags[t]: float(values[t]) for t in np.argsort(-values, kind="stable")}
    decisions = {tag: _decide(p, model.config.decisions) for tag, p in probabilities.items()}
    return Annotation(path, probabilities, decisions, digest=result.digest)


def _decide(probability: float, settings: DecisionSettings) -> str:
    if probability >= settings.yes:
        return "yes"
    return "review" if probability >= settings.review else "no"


def count_pictures(paths: Sequence[Path]) -> int:
    """Count the pictures to tag. A mistyped path or an empty search is an error, not a result."""
    for path in paths:
        if not path.exists():
            raise MklvisionError(f"{path} does not exist. Check the path.")
    if total := sum(1 for _ in expand(paths)):
        return total
    raise MklvisionError(
        f"There are no pictures in {', '.join(map(str, paths))}. "
        f"Name a folder with {', '.join(FORMATS)} files."
    )


@dataclass
class Tally:
    """Counts the pictures of a run as they pass."""

    read: int = 0
    tagged: int = 0
    to_review: int = 0
    skipped: int = 0

    def count(self, annotations: Iterable[Annotation]) -> Iterator[Annotation]:
        """Pass annotations through. If none could be read, fail, so that no output is replaced."""
        for annotation in annotations:
            self.read += annotation.error is None
            self.skipped += annotation.error is not None
            self.tagged += bool(annotation.tags)
            self.to_review += "review" in annotation.decisions.values()
            yield annotation
        if not self.read:
            raise MklvisionError(
                "None of the pictures can be read. Check that they open in a viewer."
            )

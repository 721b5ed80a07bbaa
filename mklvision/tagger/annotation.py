"""From pictures to scores and decisions, as a stream."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mklkernels.parallel import on_all_cores
from mklvision.cache import Cache, key_of
from mklvision.datasets.dataset import NO, UNKNOWN, YES
from mklvision.errors import MklvisionError
from mklvision.files import PathLike, check_exists
from mklvision.folders import find_pictures, is_folder
from mklvision.hierarchy import ancestors, match_tags
from mklvision.images import FORMATS, Picture, Pixels, Upload
from mklvision.jobs import Job
from mklvision.records import open_records, verdicts_on
from mklvision.remote import is_remote, shown
from mklvision.tagger.decisions import WORDS
from mklvision.tagger.model import BATCH, Model, Outputs
from mklvision.views.described import Described
from mklvision.views.extraction import Extractor, Sources
from mklvision.xmp.removals import removed_tags

Given = PathLike | bytes | Upload | Image.Image | Pixels
"""A picture file or its content, a folder of them, a Pillow image, or an RGB array of bytes."""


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
    by_people: frozenset[str] = frozenset()
    """The tags whose decision is a person's correction, or their answer in the app."""

    def giver(self, tag: str) -> str:
        return "person" if tag in self.by_people else "model"

    @property
    def tags(self) -> list[str]:
        """The tags that got a yes."""
        return [tag for tag, decision in self.decisions.items() if decision == "yes"]

    @property
    def to_review(self) -> list[str]:
        return [tag for tag, decision in self.decisions.items() if decision == "review"]

    def suggested(self, least: float | None = None) -> list[str]:
        """Return the tags to put before a person who will check them, likeliest first.

        Those are the yeses, and the reviews that are likelier than not; or all from `least` up.
        """
        if least is not None:
            return [tag for tag, p in self.probabilities.items() if p >= least]
        return [
            tag
            for tag, decision in self.decisions.items()
            if decision == "yes"
            or (decision == "review" and self.probabilities[tag] >= 0.5 and not self.unfamiliar)
        ]

    @property
    def status(self) -> str:
        """The first that holds of unreadable, unfamiliar, review, tagged and untagged."""
        if self.error is not None or self.unfamiliar:
            return "unfamiliar" if self.error is None else "unreadable"
        return "review" if self.to_review else "tagged" if self.tags else "untagged"

    def corrected(self, verdicts: Mapping[str, int]) -> "Annotation":
        """Return it `overruled`, with these tags marked as people's."""
        if not verdicts:
            return self
        answered = self.by_people.union(match_tags(verdicts, self.decisions).values())
        return replace(self.overruled(verdicts), by_people=answered)

    def overruled(self, verdicts: Mapping[str, int]) -> "Annotation":
        """Return it with people's labels as decisions. A no holds for a tag's children too."""
        if not verdicts:
            return self
        said = {own: verdicts[tag] for tag, own in match_tags(verdicts, self.decisions).items()}
        implied = {parent for tag in said if said[tag] == YES for parent in ancestors(tag)}
        decisions = dict(self.decisions)
        for tag in decisions:
            if said.get(tag) == YES or tag in implied:
                decisions[tag] = "yes"
            elif any(said.get(name) == NO for name in (tag, *ancestors(tag))):
                decisions[tag] = "no"
        return replace(self, decisions=decisions)


def expand(pictures: Given | Iterable[Given]) -> Iterator[Picture]:
    """Yield every picture that is given, or is in a given folder."""
    single = isinstance(pictures, str | os.PathLike | bytes | Upload | Image.Image)
    given: Any = [pictures] if single or getattr(pictures, "ndim", 0) in (2, 3) else pictures
    for item in given:
        if isinstance(item, np.ndarray):
            if item.dtype != np.uint8 or item.shape[2:] not in ((), (3,), (4,)):
                raise MklvisionError(
                    f"An array of {item.dtype} with shape {item.shape} is not a picture. "
                    "Pass uint8 RGB values with shape (height, width, 3)."
                )
            yield Image.fromarray(item)
        elif isinstance(item, bytes):
            yield Upload(item)
        elif isinstance(item, Upload | Image.Image):
            yield item
        elif is_folder(Path(item)):
            yield from find_pictures(Path(item))
        else:
            yield Path(item)


def extractor_for(model: Model, cache: Cache) -> Extractor:
    return Extractor(Sources(model.config, cache), model.vocabularies, model.used_views)


def score_pictures(
    model: Model, pictures: Iterable[Picture], cache: Cache
) -> Iterator[tuple[list[Described], Outputs]]:
    """Yield the pictures in batches, each with the outputs for those that are readable."""
    key = key_of(model.fingerprint, extractor_for(model, cache).key)
    results = Job(partial(_score, model), key, model.config).over(pictures, cache)
    return (_joined(model, batch) for batch in _batches(results))


def _score(model: Model, pictures: Iterable[Picture], cache: Cache) -> Iterator[Described]:
    """Yield each picture with its row of the outputs in the place of its views."""
    for batch in _batches(on_all_cores(extractor_for(model, cache).describe, pictures)):
        outputs = model.apply([result.views for result in batch if result.error is None])
        rows = (outputs.take([row])._asdict() for row in count())
        yield from (r if r.error is not None else replace(r, views=next(rows)) for r in batch)


def _joined(model: Model, batch: list[Described]) -> tuple[list[Described], Outputs]:
    rows = [Outputs(**r.views) for r in batch if r.error is None]  # type: ignore[arg-type]
    return [replace(r, views={}) for r in batch], Outputs.joined(rows or [model.apply([])])


def _batches(results: Iterator[Described]) -> Iterator[list[Described]]:
    while batch := list(islice(results, BATCH)):
        yield batch


def annotations_of(
    model: Model, batch: Iterable[Described], outputs: Outputs
) -> Iterator[Annotation]:
    probabilities = model.probabilities(outputs.scores)
    decisions = model.policy.decide(probabilities, outputs.distant)
    rows = zip(probabilities, decisions.tolist(), outputs.unfamiliar.tolist(), strict=True)
    for result in batch:
        path = result.picture if isinstance(result.picture, Path) else None
        if result.error is not None:
            yield Annotation(path, error=result.error)
            continue
        values, codes, unfamiliar = next(rows)
        order = np.argsort(-values, kind="stable").tolist()
        yield Annotation(
            path,
            {model.tags[t]: float(values[t]) for t in order},
            {model.tags[t]: WORDS[codes[t]] for t in order},
            unfamiliar=unfamiliar,
            digest=result.digest,
        )


def overrule(model: Model, annotations: Iterable[Annotation]) -> Iterator[Annotation]:
    """Let people's word stand: the labels that the model learned from, then later corrections."""
    with open_records() as records:
        has_sidecars = records.execute("SELECT 1 FROM sidecars").fetchone()
        for annotation in annotations:
            if (row := model.rows.get(annotation.digest)) is not None:
                taught = zip(model.tags, model.labels[row].tolist(), strict=True)
                said = {tag: label for tag, label in taught if label != UNKNOWN}
                annotation = replace(annotation, unfamiliar=False).overruled(said)
            removed = (
                removed_tags(records, annotation.path) if has_sidecars and annotation.path else ()
            )
            yield annotation.corrected(
                verdicts_on(records, annotation.digest) | dict.fromkeys(removed, NO)
            )


def count_pictures(paths: Sequence[Path]) -> int:
    """Count the pictures to tag. A mistyped path or an empty search is an error, not a result."""
    for path in paths:
        if not is_remote(path):
            check_exists(path)
    if total := sum(1 for _ in expand(paths)):
        return total
    raise MklvisionError(
        f"There are no pictures in {', '.join(map(shown, paths))}. "
        f"Name a folder with {', '.join(FORMATS)} files."
    )


@dataclass
class Tally:
    """Counts the pictures of a run as they pass."""

    read: int = 0
    tagged: int = 0
    to_review: int = 0
    unfamiliar: int = 0
    skipped: int = 0

    def count(self, annotations: Iterable[Annotation]) -> Iterator[Annotation]:
        """Pass annotations through. If none could be read, fail, so that no output is replaced."""
        for annotation in annotations:
            self.read += annotation.error is None
            self.skipped += annotation.error is not None
            self.tagged += bool(annotation.tags)
            self.to_review += bool(annotation.to_review)
            self.unfamiliar += annotation.unfamiliar
            yield annotation
        if not self.read:
            raise MklvisionError(
                "None of the pictures can be read. Check that they open in a viewer."
            )

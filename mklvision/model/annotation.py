"""What is said about each picture: the model's decisions, and people's word over them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mklvision.base.errors import MklvisionError
from mklvision.base.records import open_records, verdicts_on
from mklvision.labels.dataset import NO, UNKNOWN, YES
from mklvision.labels.hierarchy import ancestors, match_tags
from mklvision.labels.xmp.removals import removed_tags
from mklvision.model.decisions import WORDS
from mklvision.model.model import Model, Outputs
from mklvision.views.described import Described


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


def annotations_of(
    model: Model, batch: Iterable[Described], outputs: Outputs
) -> Iterator[Annotation]:
    probabilities = model.probabilities(outputs.scores)
    decisions = model.policy.decide(probabilities, outputs.too_far)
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


@dataclass
class RunCounts:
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

"""What is said about each picture: the model's decisions, and people's word over them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mklvision.base.errors import MklvisionError
from mklvision.labels.answers import Answer, resolve
from mklvision.labels.history import History
from mklvision.labels.xmp.removals import Removals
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
    """The tags whose decision is a person's: an answer, or a label that the model learned from."""

    def giver(self, tag: str) -> str:
        """Return whose decision a tag is: "person" or "model"."""
        return "person" if tag in self.by_people else "model"

    @property
    def by(self) -> str:
        """Whose the decisions are: "model", "person", or "both" if `by_people` has only some."""
        if not self.by_people:
            return "model"
        return "person" if self.by_people.issuperset(self.decisions) else "both"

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

    def answered(
        self,
        answers: Sequence[Answer],
        examples: Mapping[str, int] | None = None,
        copies: Mapping[str, int] | None = None,
    ) -> Annotation:
        """Return it with what people have decided. The arguments are those of `resolve`."""
        if not (answers or examples or copies):
            return self
        holding = resolve(answers, sorted(self.decisions), examples, copies)
        decisions = self.decisions | {tag: WORDS[label] for tag, label in holding.items()}
        return replace(self, decisions=decisions, by_people=self.by_people.union(holding))


def annotations_of(
    model: Model, batch: Iterable[Described], outputs: Outputs
) -> Iterator[Annotation]:
    probabilities = model.probabilities(outputs.scores)
    decisions = model.decide(probabilities, outputs.too_far, outputs.unfamiliar)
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


def with_answers(
    annotations: Iterable[Annotation], model: Model | None = None
) -> Iterator[Annotation]:
    """Let people's word stand: the history, and below it the labels that `model` learned from.

    Tags that an owner has removed from a picture's sidecar enter the history on the way.
    """
    with History() as history, closing(Removals(history)) as removals:
        for annotation in annotations:
            if annotation.error is not None:
                yield annotation
                continue
            if annotation.path is not None:
                removals.check(annotation.digest, annotation.path)
            answers = history.answers(annotation.digest, annotation.path)
            if model and (taught := model.labels_of(history.files.versions(annotation.digest))):
                yield replace(annotation, unfamiliar=False).answered(answers, *taught)
            else:
                yield annotation.answered(answers)


@dataclass
class RunCounts:
    """Counts the pictures of a run as they pass."""

    read: int = 0
    tagged: int = 0
    to_review: int = 0
    unfamiliar: int = 0
    skipped: int = 0
    by_people: int = 0
    """How many decisions are people's."""

    def count(self, annotations: Iterable[Annotation]) -> Iterator[Annotation]:
        """Pass annotations through. If none could be read, fail, so that no output is replaced."""
        for annotation in annotations:
            self.read += annotation.error is None
            self.skipped += annotation.error is not None
            self.tagged += bool(annotation.tags)
            self.to_review += bool(annotation.to_review)
            self.unfamiliar += annotation.unfamiliar
            self.by_people += len(annotation.by_people)
            yield annotation
        if not self.read:
            raise MklvisionError(
                "None of the pictures can be read. Check that they open in a viewer."
            )

"""Answers, and the one function that says which of them hold now.

An answer is a yes or a no that a person gave on purpose, about one tag of one picture.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from mklvision.labels.hierarchy import ancestors, implied_tags, levels, tidy

YES, NO, UNKNOWN = 1, -1, 0

UNDATED = 0.0
"""The time of answers from releases that kept none. Every dated answer is later."""


class Answer(NamedTuple):
    picture: str
    """The hash of its content."""
    tag: str
    label: int
    """YES, NO, or UNKNOWN to forget the earlier answers."""
    time: float = math.inf
    """When the person gave it, in seconds since 1970. By default, when it is recorded."""
    mark: str = ""
    """What it was an answer to, such as a row that we wrote. Reading that again adds nothing."""
    selective: bool = False
    """Whether it was given for being a yes, or for being a no, as when a person only corrects the
    model's mistakes. Such answers teach, but are no sample that could show how often it errs."""
    action: int = 0
    """The number of the action that recorded it."""
    undone: bool = False
    changed: float = UNDATED
    """When that action was last undone or redone."""


class Batch(NamedTuple):
    """Answers that are recorded as one action."""

    origin: str
    """The kind of place that they come from: app, table, sidecar, examples, store or command."""
    description: str
    answers: Sequence[Answer]
    source: Path | None = None
    replaced: tuple[str, str] | None = None
    """A tag that this action renames or merges, and its new name."""
    again: bool = False
    """Whether a person hands it in on purpose, so that answers which were undone count anew."""


def resolve(
    answers: Sequence[Answer],
    tags: Sequence[str],
    examples: Mapping[str, int] | None = None,
    copies: Mapping[str, int] | None = None,
) -> dict[str, int]:
    """Return YES or NO for each of `tags` that a person has decided for one picture.

    The latest answer wins. A child's yes is its parent's, and a parent's no is its children's.
    Letter case does not count, unless two of `tags` differ by it alone.

    Args:
        answers: The picture's history in the order of recording, with what was undone.
        tags: The tags that are asked about.
        examples: Its labels in the training data, which hold where no answer does.
        copies: Answers as a model or an output repeats them. They stand in for a history that is
            on another machine, so they do not count once this history has them.
    """
    key = _keys(tuple(tags))
    known = {(levels(key[a.tag])[0], a.label) for a in answers}
    said = {key[tag]: (-2, label) for tag, label in (examples or {}).items() if label}
    for tag, label in (copies or {}).items():
        if label and (levels(key[tag])[0], label) not in known:
            said[key[tag]] = (-1, label)
    # Answers that one action gave at one time share a rank.
    moments = sorted({(a.time, a.action) for a in answers})
    ranks = {moment: rank for rank, moment in enumerate(moments)}
    for name, answer in {key[a.tag]: a for a in in_force(answers)}.items():
        if answer.label:
            said[name] = (ranks[answer.time, answer.action], answer.label)

    noes = {name: rank for name, (rank, label) in said.items() if label == NO}

    def last_no(name: str) -> float:
        return max(noes.get(own, -math.inf) for own in (name, *ancestors(name)))

    yeses = implied_tags(
        name for name, (rank, label) in said.items() if label == YES and rank >= last_no(name)
    )
    return {
        tag: YES if key[tag] in yeses else NO
        for tag in tags
        if key[tag] in yeses or (noes and last_no(key[tag]) > -math.inf)
    }


def in_force(answers: Sequence[Answer]) -> list[Answer]:
    """Return the answers that were not undone, the latest last."""
    return sorted((answer for answer in answers if not answer.undone), key=lambda a: a.time)


class _Keys(dict[str, str]):
    """The name under which each spelling of a tag is compared."""

    def __init__(self, tags: Sequence[str]) -> None:
        uses = Counter(tidy(tag).casefold() for tag in tags)
        self._ambiguous = {name for name, count in uses.items() if count > 1}

    def __missing__(self, tag: str) -> str:
        folded = tidy(tag).casefold()
        self[tag] = tag if folded in self._ambiguous else folded
        return self[tag]


_keys = lru_cache(maxsize=32)(_Keys)

"""Recording what the sources of labels add to the history, and letting the history hold over them.

Examples stay in their own files, and in the models that learned from them: two data sets about the
same pictures must not change each other. An example enters the history only where it contradicts an
answer and is the later of the two.
"""

import json
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from mklvision.base.errors import UnreadablePicture
from mklvision.base.records import place_key
from mklvision.base.wording import counted
from mklvision.labels.answers import UNDATED, UNKNOWN, YES, Answer, Batch, in_force, resolve
from mklvision.labels.dataset import Dataset, LabelSource, by_tag
from mklvision.labels.hierarchy import levels
from mklvision.labels.history import History
from mklvision.pictures.identity import identify

logger = logging.getLogger(__name__)


def take_batches(history: History, batches: Iterable[Batch], pictures: Iterable[Path]) -> None:
    """Record answers, and say how many. `pictures` are the files that they are about."""
    batches = [batch for batch in batches if batch.answers or batch.origin == "table"]
    if any(batch.answers for batch in batches):
        found = {}
        for path in pictures:
            with suppress(UnreadablePicture):
                found[identify(path, history.files.cache)] = path
        history.files.remember(found)
    for source, own in groupby(batches, lambda batch: batch.source):
        taken = [(number, count) for number, count in map(history.take, own) if count]
        total = counted(sum(count for _, count in taken), "new answer")
        back = (
            f" `mklvision answers undo {taken[0][0]}` takes that back." if len(taken) == 1 else ""
        )
        logger.info(f"Took {total} from {source or 'the data'}.{back}")


def record_source(history: History, source: LabelSource, digests: Mapping[Path, str]) -> None:
    """Record a source's answers, and those of its examples that replace an answer.

    Args:
        history: Where to record them.
        source: One folder or file.
        digests: The hash of each of its pictures that is readable.
    """
    dataset, labels = source.examples, source.examples.example_labels
    answered = np.flatnonzero((dataset.human_labels != labels).any(axis=1)).tolist()
    take_batches(history, source.batches, [Path(dataset.pictures[row]) for row in answered])
    place, tags = place_key(source.path) if source.path else b"", list(dataset.tags)
    rows: dict[str, list[int]] = {}
    for row in np.flatnonzero(dataset.is_example).tolist():
        if digest := digests.get(Path(dataset.pictures[row])):
            rows.setdefault(digest, []).append(row)
    merged = dataset.merged(list(rows.values())).example_labels if rows else labels[:0]

    news, in_history = list[Answer](), history.answered()
    for digest, own in zip(rows, merged, strict=True):
        if digest in in_history:
            answers, said = history.answers(digest), by_tag(tags, own)
            holding = resolve(answers, tags)
            latest = {_family(answer.tag): answer.time for answer in in_force(answers)}
            news += [
                Answer(digest, tag, label, source.modified)
                for tag, label in said.items()
                if holding.get(tag) == -label
                and source.modified > latest.get(_family(tag), UNDATED)
                and not _was_said(history, digest, place, tag, label)
            ]
    name = source.path.name if source.path else "a data set"
    take_batches(history, [Batch("examples", f"new examples in {name}", news, source.path)], ())

    query = "SELECT picture, tags FROM examples WHERE source = ?"
    before, asked, changed = dict(history.database.read(query, place)), set(tags), []
    for digest, own in zip(rows, merged, strict=True):
        others = [tag for tag in json.loads(before.get(digest, "[]")) if tag not in asked]
        yeses = json.dumps(sorted([*others, *(tags[t] for t in np.flatnonzero(own == YES))]))
        if yeses != before.get(digest):
            changed.append((place, digest, yeses))
    history.database.write("REPLACE INTO examples VALUES (?, ?, ?)", changed)


def apply_answers(history: History, dataset: Dataset, digests: Sequence[str]) -> Dataset:
    """Return the data set with the labels that hold now. `digests` are its pictures' hashes."""
    in_history, tags = history.answered(), list(dataset.tags)
    if not (rows := [row for row, digest in enumerate(digests) if digest in in_history]):
        return dataset
    examples, labels = dataset.example_labels, dataset.human_labels.copy()
    selective = (
        np.zeros(labels.shape, bool) if dataset.selective is None else dataset.selective.copy()
    )
    for row in rows:
        answers = history.answers(digests[row])
        copies = by_tag(tags, labels[row] * (labels[row] != examples[row]))
        holding = resolve(answers, tags, by_tag(tags, examples[row]), copies)
        labels[row] = [holding.get(tag, UNKNOWN) for tag in tags]
        latest = {_family(answer.tag): answer.selective for answer in in_force(answers)}
        selective[row] = [latest.get(_family(tag), False) for tag in tags]
    by_model = None if dataset.by_model is None else dataset.by_model & (labels == UNKNOWN)
    if by_model is not None:
        labels[by_model] = YES
    return replace(
        dataset, labels=labels, by_model=by_model, examples=examples, selective=selective
    ).with_boxes(dataset.boxes)


def _family(tag: str) -> str:
    """Return a name that a tag shares with all those whose answers may bear on it."""
    return levels(tag.casefold())[0]


def _was_said(history: History, digest: str, place: bytes, tag: str, label: int) -> bool:
    """Tell whether this source said the same at an earlier training, perhaps before a move."""
    query = "SELECT source, tags FROM examples WHERE picture = ?"
    return any(
        (tag in json.loads(yeses)) == (label == YES)
        for version in history.files.versions(digest)
        for source, yeses in history.database.read(query, version)
        if source == place or (source and not Path(os.fsdecode(source)).exists())
    )

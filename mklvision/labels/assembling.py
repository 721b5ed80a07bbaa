"""From what the sources say to one data set."""

import difflib
import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from mklvision.base.errors import MklvisionError, PicturesNotFound
from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.labels.boxes import Box, latest_boxes, renamed_boxes
from mklvision.labels.dataset import Dataset, LabelSource
from mklvision.labels.hierarchy import SEPARATOR, match_tags, tidy
from mklvision.labels.parsed import BY_MODEL, Entry, ParsedLabels

logger = logging.getLogger(__name__)

MAX_LABELS = 500_000_000
"""Pictures times tags."""

_LISTED = 10


def pick_tags(available: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Return the tags that are named whole, by their last levels, or by a pattern with *."""
    picked: list[str] = []
    for name in wanted:
        pattern = tidy(name).casefold().replace("[", "[[]")
        found = [name] if name in available else []
        for start in ("", f"*{SEPARATOR}"):
            found = found or [t for t in available if fnmatchcase(t.casefold(), start + pattern)]
        if not found and "," in name:
            found = pick_tags(available, [part for part in name.split(",") if part.strip()])
        if not found:
            close = difflib.get_close_matches(name, available, 5, 0.5) or available[:5]
            raise MklvisionError(f"There is no tag {name!r}. Did you mean {', '.join(close)}?")
        picked += found
    return list(dict.fromkeys(picked))


def describe_missing(parsed: ParsedLabels, entry: Entry) -> str:
    return f"{parsed.source}, {entry.place}: there is no picture {entry.name}"


def announce(parsed: ParsedLabels) -> None:
    """Log what was left out. Refuse a source with none of its pictures."""
    entries = _learnable(parsed)
    missing = [describe_missing(parsed, entry) for entry in entries if entry.path is None]
    if missing and len(missing) == len(entries):
        raise PicturesNotFound(
            f"None of the {len(missing)} labelled pictures was found ({missing[0]}). "
            "Name their folder with --images."
        )
    merged = [f"Took {' and '.join(map(repr, s))} as one tag." for s in parsed.respelled]
    for lines in (parsed.notices, merged, missing):
        for line in lines[:_LISTED]:
            logger.warning(line)
        if len(lines) > _LISTED:
            logger.warning(f"And {len(lines) - _LISTED} more, which `inspect --json` lists.")


def _learnable(parsed: ParsedLabels) -> list[Entry]:
    """Among answers, a picture that only the model spoke about teaches nothing."""
    if not parsed.answers_only:
        return parsed.entries
    return [entry for entry in parsed.entries if entry.is_labelled]


def to_dataset(parsed: ParsedLabels) -> Dataset:
    tags = {tag: t for t, tag in enumerate(parsed.tags)}
    entries = [entry for entry in _learnable(parsed) if entry.path is not None]
    if len(entries) * len(tags) > MAX_LABELS:
        raise MklvisionError(
            f"{parsed.source} has {len(tags)} tags on {len(entries)} pictures, and their product "
            f"may be at most {MAX_LABELS:,}. Pick some with --tags."
        )
    labels = np.full((len(entries), len(tags)), NO if parsed.complete else UNKNOWN, np.int8)
    for row, entry in enumerate(entries):
        for tag, label in entry.labels.items():
            labels[row, tags[tag]] = label
    by_model = labels == BY_MODEL
    labels[by_model] = YES
    dataset = Dataset(
        [entry.path for entry in entries if entry.path],
        list(tags),
        labels,
        parsed.complete,
        by_model if by_model.any() else None,
        parsed.ap_method,
        [entry.group for entry in entries] if any(entry.group for entry in entries) else None,
    ).with_boxes([entry.boxes for entry in entries])
    if parsed.answers_only:
        everything = np.ones(len(entries), bool)
        dataset = replace(dataset, examples=np.zeros_like(labels), answers_only=everything)
    elif any(entry.answered for entry in entries):
        examples = dataset.human_labels.copy()
        for row, entry in enumerate(entries):
            examples[row, [tags[t] for t in match_tags(entry.answered, tags).values()]] = UNKNOWN
        dataset = replace(dataset, examples=examples)
    modified = parsed.source.stat().st_mtime if parsed.source.is_file() else math.inf
    return replace(dataset, sources=[LabelSource(parsed.source, dataset, parsed.batches, modified)])


def rows_to_join(datasets: Sequence[Dataset]) -> list[list[int]]:
    """Return the pictures of each data set that may be learned from together with the others.

    Training copes with an archive's untagged pictures because some of each tag's are labelled, at
    one rate. Beside a source that is all labelled, they would only be wrong noes.
    """
    labelled = [dataset.human_labels.any(axis=1) for dataset in datasets]
    archives = all(
        not rows.all() for rows, d in zip(labelled, datasets, strict=True) if d.is_example.any()
    )
    one_tag = len({tag for dataset in datasets for tag in dataset.tags}) == 1
    return [np.flatnonzero(rows | archives | one_tag).tolist() for rows in labelled]


def combine(datasets: Sequence[Dataset], keys: Sequence[Sequence[object]] | None = None) -> Dataset:
    """Join data sets. Where two have a person's label for one picture and tag, the later wins.

    Pictures are the same if their `keys` are, which by default are their paths.
    """
    keys = keys or [[Path(p).resolve() for p in dataset.pictures] for dataset in datasets]
    rows = {key: row for row, key in enumerate(dict.fromkeys(k for ks in keys for k in ks))}
    tags: dict[str, int] = {}
    columns = []
    for dataset in datasets:
        known = match_tags(dataset.tags, tags)
        columns.append([tags.setdefault(known.get(tag, tag), len(tags)) for tag in dataset.tags])
    labels, examples = np.zeros((2, len(rows), len(tags)), np.int8)
    (guessed, selective), is_example = np.zeros((2, *labels.shape), bool), np.zeros(len(rows), bool)
    pictures, groups = [Path()] * len(rows), [""] * len(rows)
    boxes, names = [list[Box]()] * len(rows), list(tags)
    for dataset, own_keys, own_columns in zip(datasets, keys, columns, strict=True):
        own_rows = np.array([rows[key] for key in own_keys], np.int64)
        block = np.ix_(own_rows, np.array(own_columns, np.int64))
        for joined, own in ((labels, dataset.human_labels), (examples, dataset.example_labels)):
            joined[block] = np.where(own != UNKNOWN, own, joined[block])
        guessed[block] |= dataset.human_labels != dataset.labels
        selective[block] |= dataset.selective is not None and dataset.selective
        is_example[own_rows] |= dataset.is_example
        spelled = {tag: names[t] for tag, t in zip(dataset.tags, own_columns, strict=True)}
        for i, row in enumerate(own_rows):
            pictures[row] = dataset.pictures[i]
            if dataset.boxes is not None and dataset.boxes[i]:
                boxes[row] = latest_boxes([boxes[row], renamed_boxes(dataset.boxes[i], spelled)])
            if dataset.groups is not None and dataset.groups[i]:
                groups[row] = dataset.groups[i]
    guessed &= labels == UNKNOWN
    labels[guessed] = YES
    methods = {dataset.ap_method for dataset in datasets}
    ignored = {tag for dataset in datasets for tag in dataset.ignored_tags}
    return Dataset(
        pictures,
        list(tags),
        labels,
        all(dataset.complete for dataset in datasets if dataset.is_example.any()),
        guessed if guessed.any() else None,
        methods.pop() if len(methods) == 1 else "steps",
        groups if any(groups) else None,
        examples if any(dataset.examples is not None for dataset in datasets) else None,
        ~is_example,
        selective,
        [source for dataset in datasets for source in dataset.sources],
        sorted(ignored - set(match_tags(ignored, tags))),
        list(match_tags([t for dataset in datasets for t in dataset.named_tags], tags).values()),
    ).with_boxes(boxes)

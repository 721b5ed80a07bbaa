"""Reading labels. See docs/labels.md."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from mklvision.base.errors import MklvisionError
from mklvision.base.files import PathLike, check_exists
from mklvision.base.remote import is_remote
from mklvision.labels.assembling import announce, combine, pick_tags, rows_to_join, to_dataset
from mklvision.labels.dataset import Dataset, LabelSource
from mklvision.labels.formats.files import read_file
from mklvision.labels.formats.folder import read_folder
from mklvision.labels.formats.own.boxes import box_answers
from mklvision.labels.locating import locate
from mklvision.labels.mirroring import read_mirrored
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import ParsedLabels
from mklvision.labels.placing import place_regions
from mklvision.labels.splits import FOR_TESTING, FOR_TRAINING, Split

Data = Dataset | PathLike | Sequence[Dataset | PathLike]
"""A folder, a label file or a data set, or several."""


def read_dataset(
    data: Data, split: str | None = None, testing: bool = False, **options: Unpack[ReadOptions]
) -> Dataset:
    """Read labels. With no `split` named, take `train`; if `testing`, `val` or `test`."""
    sources = [data] if isinstance(data, Dataset | str | os.PathLike) else list(data)
    if not sources:
        raise MklvisionError("There is nothing to read. Name a folder or a label file.")
    chooser = Split(split, FOR_TESTING if testing else FOR_TRAINING, optional=len(sources) > 1)
    read = [s if isinstance(s, Dataset) else parse_labels(s, chooser, options) for s in sources]
    if split is not None and len(read) > 1 and not any(getattr(s, "split", True) for s in read):
        raise MklvisionError("None of these sources has splits. Leave out --split.")
    available = sorted({tag for source in read for tag in source.tags})
    picked = set(pick_tags(available, options.get("tags", ())))
    datasets = []
    for source in read:
        if isinstance(source, ParsedLabels):
            if picked:
                source.keep_tags(picked)
            announce(source)
            source.batches += box_answers(source)
            source = to_dataset(source)
        else:
            if picked:
                source = source.with_tags([t for t, tag in enumerate(source.tags) if tag in picked])
            source = replace(source, sources=source.sources or [LabelSource(None, source)])
        if picked:
            source = replace(source, ignored_tags=[tag for tag in available if tag not in picked])
        datasets.append(source)
    if "group" in options and all(dataset.groups is None for dataset in datasets):
        raise MklvisionError("--group: these labels have no columns. Use --group folder.")
    if len(datasets) == 1:
        return datasets[0]
    return combine([d.take(rows) for d, rows in zip(datasets, rows_to_join(datasets), strict=True)])


def parse_labels(source: PathLike, split: Split, options: ReadOptions) -> ParsedLabels:
    """Return all that one source says about a split, whether or not its pictures are there."""
    _check(options)
    path = Path(source).expanduser()
    if is_remote(path) or is_remote(Path(options.get("images", ""))):
        parsed = read_mirrored(path, options, lambda own, given: parse_labels(own, split, given))
        place_regions(parsed)  # those that need a picture's size, which the mirror does not show
        return parsed
    check_exists(path)
    parsed = read_folder(path, split, options) if path.is_dir() else read_file(path, options)
    if not parsed.entries:
        raise MklvisionError(
            " ".join([f"{path} holds no labels.", *parsed.notices[:1], "Check the file."])
        )
    parsed.settle_tags()
    split.apply(parsed)
    if not parsed.located:
        locate(parsed, options.get("images"))
    place_regions(parsed)
    if "absent" in options and not parsed.answers_only:
        parsed.complete = options["absent"] == "no"
    if options.get("group") == "folder" and not any(entry.group for entry in parsed.entries):
        for entry in parsed.entries:
            entry.group = str(entry.path.parent) if entry.path else ""
    return parsed


def _check(options: ReadOptions) -> None:
    if unknown := options.keys() - ReadOptions.__annotations__.keys():
        raise TypeError(f"There is no option {unknown.pop()!r} for reading labels.")
    for name, choices in (("absent", ("no", "unknown")), ("labels", ("folders", "keywords"))):
        if options.get(name, choices[0]) not in choices:
            raise MklvisionError(f"--{name} takes {' or '.join(choices)}.")
    for name in ("tags", "tag_columns"):
        if isinstance(options.get(name), str):
            raise TypeError(f"{name} takes a list of names.")

"""Reading labels that exist already, for a workspace."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path

import numpy as np

from mklvision.base.errors import PicturesNotFound
from mklvision.base.progress import Progress
from mklvision.labels.options import ReadOptions
from mklvision.labels.reading import read_dataset
from mklvision.learning.collection import Collection
from mklvision.workspace.catalogue import Catalogue

_MOST_NOTICES = 20


def read_labelled(
    source: Path, split: str | None, reading: ReadOptions, catalogue: Catalogue, progress: Progress
) -> Collection:
    """Return the pictures that people labelled. They are beside the source, or in the folder."""
    try:
        dataset = read_dataset(source, split, **reading)
    except PicturesNotFound:
        dataset = read_dataset(source, split, **(ReadOptions(images=catalogue.folder) | reading))
    rows = np.flatnonzero(dataset.human_labels.any(axis=1)).tolist()
    return Collection.of(dataset.take(rows), catalogue.cache, progress)


@contextmanager
def collected_notices() -> Iterator[list[str]]:
    """Yield a list that holds the block's warnings once it has ended."""
    logger, handler, notices = logging.getLogger("mklvision"), BufferingHandler(10**6), list[str]()
    handler.setLevel(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield notices
    finally:
        logger.removeHandler(handler)
    notices += [record.getMessage() for record in handler.buffer[:_MOST_NOTICES]]

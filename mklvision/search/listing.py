"""The pictures in some files and folders, each with an index entry that is up to date."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from mklkernels.arrays import Ints
from mklvision.base.errors import MklvisionError
from mklvision.base.files import PathLike, check_exists
from mklvision.base.progress import Progress
from mklvision.learning.collection import Skipped
from mklvision.pictures.finding import pictures_among, walk
from mklvision.pictures.identity import signature
from mklvision.pictures.inputs import PictureInput, expand
from mklvision.search.likeness import StoredViews
from mklvision.search.stored import Batch, Entries, EntryStore
from mklvision.views.described import Described
from mklvision.views.extraction import Extractor

Places = PathLike | Iterable[PathLike]


class Files(NamedTuple):
    paths: list[str]
    """Absolute."""
    signatures: Ints
    places: dict[str, Path]
    """The files and folders as they were named, by their absolute paths."""

    @classmethod
    def among(cls, places: Places) -> Files:
        given = [places] if isinstance(places, str | os.PathLike) else places
        found: dict[str, tuple[int, int, int]] = {}
        named = {str(Path.cwd() / place): Path(place) for place in given}
        for whole, place in named.items():
            check_exists(place)
            if not place.is_dir():
                found[whole] = signature(place.stat())
            for entry in pictures_among(walk(whole)) if place.is_dir() else ():
                try:
                    found[entry.path] = signature(entry.stat())
                except OSError:  # a link that leads nowhere
                    continue
        _check_some(bool(found))
        marks = np.fromiter(chain.from_iterable(found.values()), np.int64, 3 * len(found))
        return cls(list(found), marks.reshape(-1, 3), named)


@dataclass(frozen=True)
class Listing:
    places: dict[str, Path]
    rows: Ints
    """Each picture's row in `entries`, which may hold other folders' pictures too."""
    entries: Entries

    @classmethod
    def of[Found](
        cls, files: Files, store: EntryStore[Found],
        examine: Callable[[Iterable[Path]], Iterable[Batch[Found]]], progress: Progress,
    ) -> Self:  # fmt: skip
        """Look up the files in the store, and `examine` those that are new or changed."""
        paths, signatures, places = files
        entries, known = store.load()
        rows = np.array([known.get(path, -1) for path in paths], np.int64)
        current = rows >= 0
        current[current] = (entries.signatures[rows[current]] == signatures[current]).all(axis=1)
        if len(stale := np.flatnonzero(~current)):
            parts = [entries]

            def results() -> Iterator[Described]:
                for batch in store.passing(examine(Path(paths[i]) for i in stale)):
                    parts.append(store.entries(batch))
                    yield from batch[0]

            for i, result in enumerate(progress(results(), "Indexing pictures", len(stale))):
                current[stale[i]] = result.error is None
                if result.error is not None:
                    Skipped.of(result).announce()
            examined = stale[current[stale]]
            rows[examined] = len(entries.paths) + np.arange(len(examined))
            entries = Entries.joined(parts)
        _check_some(bool(current.any()))
        return cls(places, rows[current], entries)

    def files(self) -> Files:
        """Return the pictures as they were when they were listed."""
        paths = [self.entries.paths[row] for row in self.rows]
        return Files(paths, self.entries.signatures[self.rows], self.places)

    def path(self, row: int) -> Path:
        """Return a picture's path as its folder was named."""
        path = Path(self.entries.paths[row])
        whole = next(above for above in (path, *path.parents) if str(above) in self.places)
        return self.places[str(whole)] / path.relative_to(whole)

    def views(self, extractor: Extractor, count: int) -> StoredViews:
        """Return the source of the extractor's `count` views."""
        digests, paths = self.entries.digests, self.entries.paths
        return StoredViews(extractor, count, lambda row: (digests[row], Path(paths[row])))


def describe_example(picture: PictureInput, extractor: Extractor) -> Described:
    """Return the views of the one picture that is searched by."""
    if len(given := list(expand(picture))) != 1:
        raise MklvisionError(
            f"That is {len(given)} pictures, not one picture. Name one to search by."
        )
    if (example := extractor.describe(given[0])).error is not None:
        raise MklvisionError(f"{given[0]} cannot be read: {example.error}.")
    return example


def _check_some(found: bool) -> None:
    if not found:
        raise MklvisionError("There is no picture to search. Name a folder with pictures.")

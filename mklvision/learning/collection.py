"""A labelled collection made ready for learning: readable, free of copies, and described."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mklkernels.arrays import Floats
from mklkernels.parallel import thread_map
from mklvision.base.cache import Cache
from mklvision.base.errors import MklvisionError, UnreadablePicture
from mklvision.base.progress import Progress
from mklvision.base.records import find_places
from mklvision.base.remote import shown
from mklvision.labels.dataset import Dataset
from mklvision.pictures.decoding import Picture
from mklvision.pictures.identity import identify, look_up
from mklvision.views.described import Described
from mklvision.views.jobs import Job

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str

    @classmethod
    def of(cls, result: Described) -> "Skipped":
        return cls(shown(result.picture), str(result.error))

    def announce(self) -> None:
        logger.warning(f"Skipped {self.path}: {self.reason}")


@dataclass(frozen=True)
class Collection:
    dataset: Dataset
    digests: list[str]
    skipped: list[Skipped]

    @classmethod
    def of(cls, dataset: Dataset, cache: Cache, progress: Progress) -> "Collection":
        """Identify the pictures and merge copies, so that none can straddle a fold."""
        if not (paths := [Path(picture) for picture in dataset.pictures]):
            raise MklvisionError(
                "The data holds no label by a person. A model's tags count once they are confirmed."
            )
        seen = list(progress(Job(_identify_all).over(paths, cache), "Reading pictures", len(paths)))
        readable = cls(dataset, [], []).without_unreadable(seen)
        copies: dict[str, list[int]] = {}
        for row, digest in enumerate(readable.digests):
            copies.setdefault(digest, []).append(row)
        return cls(readable.dataset.merged(list(copies.values())), list(copies), readable.skipped)

    @property
    def paths(self) -> list[Path]:
        return [Path(picture) for picture in self.dataset.pictures]

    def take(self, rows: Sequence[int]) -> "Collection":
        return Collection(self.dataset.take(rows), [self.digests[r] for r in rows], self.skipped)

    def sample(self, size: int) -> "Collection":
        return self.take(sorted(np.argsort(self.digests)[:size]))  # as good as a random draw

    def without_unreadable(self, results: Iterable[Described]) -> "Collection":
        """Return the collection without the pictures that failed, given a result for each."""
        rows, digests, failed = [], [], []
        for row, result in enumerate(results):
            if result.error is None:
                rows.append(row)
                digests.append(result.digest)
            else:
                failed.append(Skipped.of(result))
        if not rows:
            example = f" ({failed[0].path}: {failed[0].reason})" if failed else ""
            raise MklvisionError(
                f"None of the {len(failed)} labelled pictures can be read{example}. "
                "Check that the files are there and open in a viewer."
            )
        for skipped in failed:
            skipped.announce()
        return Collection(self.dataset.take(rows), digests, self.skipped + failed)


def _identify_all(pictures: Iterable[Picture], cache: Cache) -> Iterator[Described]:
    def look(picture: Picture) -> Described:
        try:
            digest, _, signature = look_up(picture, cache)
        except UnreadablePicture as error:
            return Described(picture, error=str(error))
        return Described(picture, digest, signature=signature)

    return thread_map(look, pictures)


def find_examples(digests: Iterable[str], cache: Cache) -> dict[str, Path]:
    """Return those of these training pictures that are still where they were."""
    found = {}
    for digest, path in find_places(digests).items():
        with suppress(UnreadablePicture):
            if identify(path, cache) == digest:
                found[digest] = path
    return found


def column(results: Iterable[Described], view: str) -> Floats:
    """Return one view of all the readable pictures."""
    return np.array([result.views[view] for result in results if result.error is None])

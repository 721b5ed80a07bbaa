"""A labelled collection made ready for learning: readable, free of copies, and described."""

import logging
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mklkernels.arrays import Bools, Floats
from mklkernels.parallel import thread_map
from mklvision.base.cache import Cache
from mklvision.base.database import RecordsUnavailable
from mklvision.base.errors import MklvisionError, UnreadablePicture
from mklvision.base.progress import Progress
from mklvision.base.remote import shown
from mklvision.labels.dataset import Dataset
from mklvision.labels.history import History
from mklvision.labels.intake import apply_answers, record_source
from mklvision.pictures.decoding import Picture
from mklvision.pictures.identity import look_up
from mklvision.views.described import Described
from mklvision.views.jobs import Job

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str

    @classmethod
    def of(cls, result: Described) -> Skipped:
        return cls(shown(result.picture), str(result.error))

    def announce(self) -> None:
        logger.warning(f"Skipped {self.path}: {self.reason}")


@dataclass(frozen=True)
class Collection:
    dataset: Dataset
    digests: list[str]
    skipped: list[Skipped]
    files: Mapping[Path, str] = field(default_factory=dict)
    """The hash of every file that was read, copies too."""

    @classmethod
    def of(cls, dataset: Dataset, cache: Cache, progress: Progress) -> Collection:
        """Identify the pictures and merge copies, so that none can straddle a fold."""
        if not (paths := [Path(picture) for picture in dataset.pictures]):
            raise MklvisionError(
                "The data holds no label by a person. A model's tags count once they are confirmed."
            )
        seen = list(progress(Job(identify_all).over(paths, cache), "Reading pictures", len(paths)))
        readable = cls(dataset, [], []).without_unreadable(seen)
        copies: dict[str, list[int]] = {}
        for row, digest in enumerate(readable.digests):
            copies.setdefault(digest, []).append(row)
        merged = readable.dataset.merged(list(copies.values()))
        files = dict(zip(readable.paths, readable.digests, strict=True))
        return cls(merged, list(copies), readable.skipped, files)

    def recorded(self) -> Collection:
        """Record what the sources add to the history, and return it `answered`."""
        with History() as history:
            try:
                for digest, path in zip(self.digests, self.paths, strict=True):
                    history.files.follow(digest, path)
                for source in self.dataset.sources:
                    record_source(history, source, self.files)
                history.files.note((digest, path) for path, digest in self.files.items())
            except RecordsUnavailable as error:
                logger.warning(f"Going on without recording any answer. {error}")
                return self
            return self.answered(history)

    def answered(self, history: History, keeping: Container[str] = ()) -> Collection:
        """Return it with the labels that hold now.

        A picture that is no example and has no answer goes, unless its hash is in `keeping`.
        """
        dataset = apply_answers(history, self.dataset, self.digests)
        kept = _is_taught(dataset)
        rows = [row for row, digest in enumerate(self.digests) if kept[row] or digest in keeping]
        return replace(self, dataset=dataset).take(rows)

    @property
    def paths(self) -> list[Path]:
        return [Path(picture) for picture in self.dataset.pictures]

    def take(self, rows: Sequence[int]) -> Collection:
        return replace(
            self, dataset=self.dataset.take(rows), digests=[self.digests[r] for r in rows]
        )

    def sample(self, size: int) -> Collection:
        return self.take(sorted(np.argsort(self.digests)[:size]))  # as good as a random draw

    def without_unreadable(self, results: Iterable[Described]) -> Collection:
        """Return the collection without the pictures that failed, given a result for each.

        Those that only stood for the unlabelled collection are no loss, and go without a notice.
        """
        rows, digests, failed, taught = [], [], [], _is_taught(self.dataset)
        for row, result in enumerate(results):
            if result.error is None:
                rows.append(row)
                digests.append(result.digest)
            elif taught[row]:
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


def _is_taught(dataset: Dataset) -> Bools:
    return np.asarray(dataset.is_example | dataset.human_labels.any(axis=1))


def identify_all(pictures: Iterable[Picture], cache: Cache) -> Iterator[Described]:
    def look(picture: Picture) -> Described:
        try:
            digest, _, signature = look_up(picture, cache)
        except UnreadablePicture as error:
            return Described(picture, error=str(error))
        return Described(picture, digest, signature=signature)

    return thread_map(look, pictures)


def find_examples(digests: Iterable[str]) -> dict[str, Path]:
    """Return those of these training pictures that are still where they were last seen."""
    with History() as history:
        return history.files.find_all(dict.fromkeys(digests, ()))


def column(results: Iterable[Described], view: str) -> Floats:
    """Return one view of all the readable pictures."""
    return np.array([result.views[view] for result in results if result.error is None])

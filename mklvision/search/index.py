"""A collection as a model sees it, to be searched."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from mklkernels.arrays import Floats, Ints, unit_rows
from mklvision.base.cache import Cache
from mklvision.base.errors import MklvisionError
from mklvision.base.files import PathLike, check_exists
from mklvision.base.progress import Progress
from mklvision.labels.answers import YES
from mklvision.labels.assembling import pick_tags
from mklvision.learning.active import select_batch
from mklvision.learning.collection import Skipped
from mklvision.model.annotation import annotations_of, with_answers
from mklvision.model.model import Model
from mklvision.model.scoring import extractor_for, score_pictures
from mklvision.pictures.finding import pictures_among, walk
from mklvision.pictures.identity import signature
from mklvision.pictures.inputs import PictureInput, expand
from mklvision.search.stored import Entries, IndexStore
from mklvision.views.described import Described

_CANDIDATES = 300  # found by their sketches, then ranked by the kernel itself
_RIDGE = 0.02


class Hit(NamedTuple):
    path: Path
    score: float
    """By tag, its probability. By example, the learned kernel: 1 for the picture itself."""
    decision: str | None = None
    """By tag only, as is `by`."""
    by: str | None = None
    """Whose decision it is: "person" or "model"."""


@dataclass(frozen=True)
class Index:
    """Holds the pictures as they were when it was made. Make one with `Tagger.index`."""

    model: Model
    _places: dict[str, Path]
    _rows: Ints
    """Each picture's row in `_entries`, which may hold other folders' pictures too."""
    _entries: Entries

    @classmethod
    def of(cls, model: Model, places: Iterable[PathLike], progress: Progress) -> Self:
        """Look up the pictures in the cache, and score those that are new or changed."""
        with closing(Cache()) as cache:
            store = IndexStore(model, cache)
            paths, signatures, named = _list(places)
            entries, known = store.load()
            rows = np.array([known.get(path, -1) for path in paths], np.int64)
            current = rows >= 0
            current[current] = (entries.signatures[rows[current]] == signatures[current]).all(
                axis=1
            )
            if len(stale := np.flatnonzero(~current)):
                parts = [entries]

                def results() -> Iterator[Described]:
                    pictures = (Path(paths[i]) for i in stale)
                    for batch in store.passing(score_pictures(model, pictures, cache)):
                        parts.append(Entries.of(batch))
                        yield from batch[0]

                for i, result in enumerate(progress(results(), "Indexing pictures", len(stale))):
                    current[stale[i]] = result.error is None
                    if result.error is not None:
                        Skipped.of(result).announce()
                scored = stale[current[stale]]
                rows[scored] = len(entries.paths) + np.arange(len(scored))
                entries = Entries.joined(parts)
        if not current.any():
            raise MklvisionError("There is no picture to search. Name a folder with pictures.")
        return cls(model, named, rows[current], entries)

    def __len__(self) -> int:
        return len(self._rows)

    def with_tag(self, tag: str, top: int = 20) -> list[Hit]:
        """Return the pictures that most likely have the tag."""
        tag, *others = pick_tags(self.model.tags, [tag])
        if others:
            raise MklvisionError(f"Both {tag!r} and {others[0]!r} match. Name one in full.")
        t, outputs = self.model.tags.index(tag), self._entries.outputs
        best = _best(self.model.probability_of(t, outputs.scores)[self._rows], top)
        rows = self._rows[best]
        found = [Described(self._path(row), self._entries.digests[row]) for row in rows]
        said = with_answers(annotations_of(self.model, found, outputs.take(rows)), self.model)
        return [
            Hit(a.path, a.probabilities[tag], a.decisions[tag], a.giver(tag))
            for a in said
            if a.path
        ]

    def like(self, picture: PictureInput, top: int = 20) -> list[Hit]:
        """Return the pictures that are most like this one, by the kernel that the tags learned."""
        if len(given := list(expand(picture))) != 1:
            raise MklvisionError(
                f"That is {len(given)} pictures, not one picture. Name one to search by."
            )
        with closing(Cache()) as cache:
            extractor = extractor_for(self.model, cache)
            if (example := extractor.describe(given[0])).error is not None:
                raise MklvisionError(f"{given[0]} cannot be read: {example.error}.")
            rows, views = [], [example.views]
            for i in self._candidates(example, max(_CANDIDATES, 2 * top)):
                row = self._rows[i]
                found = extractor.cached(self._entries.digests[row])
                if len(found) < len(example.views):  # the cache has dropped them since
                    found = extractor.describe(Path(self._entries.paths[row])).views
                if found:
                    rows.append(row)
                    views.append(found)
        similarity = self._similarity(views)[1:]
        return [Hit(self._path(rows[i]), float(similarity[i])) for i in _best(similarity, top)]

    def to_label(self, top: int = 20) -> list[Path]:
        """Return the pictures whose labels would teach the most, of those not trained on."""
        model, outputs = self.model, self._entries.outputs.take(self._rows)
        free = np.array([self._entries.digests[row] not in model.labelled for row in self._rows])
        places = outputs.sketches if outputs.sketches.any() else outputs.scores
        centre = places.mean(axis=0, dtype=np.float32)

        def directions(rows: Ints) -> Floats:
            return unit_rows((places[rows] - centre).astype(np.float32))

        examples = (model.labels == YES).sum(axis=0)
        p = model.probabilities(outputs.scores)
        chosen = select_batch(directions, p, examples, free, top) if free.any() else ()
        return [self._path(self._rows[i]) for i in chosen]

    def _path(self, row: int) -> Path:
        """Return a picture's path as its folder was named."""
        path = Path(self._entries.paths[row])
        whole = next(above for above in (path, *path.parents) if str(above) in self._places)
        return self._places[str(whole)] / path.relative_to(whole)

    def _candidates(self, example: Described, count: int) -> Ints:
        """Return the pictures whose Nyström features, or else scores, are nearest the example's."""
        model, stored = self.model, self._entries.outputs
        own = model.apply([example.views])
        if not (names := [name for name in model.used_views if name in model.support_rows]):
            return _best(-((stored.scores[self._rows] - own.scores) ** 2).sum(axis=1), count)
        K = np.zeros((len(model.anchors), len(model.anchors)))
        for name in names:
            rows = model.kernels[name].rows(model.support_rows[name][model.anchors])
            K += model.shares[name] * model.kernels[name].kernel(rows, rows)
        # Without the part that all pictures share, those that are like everything do not win.
        K -= K.mean(axis=0)
        K -= K.mean(axis=1, keepdims=True)
        ridge = _RIDGE * np.trace(K) / len(K) * np.eye(len(K)) + 1e-9 * np.eye(len(K))
        direction = np.linalg.solve(K + ridge, own.sketches[0] - own.sketches[0].mean())
        return _best(_dots(stored.sketches, direction.astype(np.float32))[self._rows], count)

    def _similarity(self, views: list[dict[str, Floats]]) -> Floats:
        """Return the kernel between the first picture and each, as a share of its own."""
        total = np.zeros(len(views))
        for name in self.model.used_views:
            view = self.model.kernels[name]
            rows = view.rows([picture[name] for picture in views])
            K = view.kernel(rows, rows[:1])[:, 0]
            total += self.model.shares[name] * K
        return np.asarray(total / max(total[0], 1e-12))


def _dots(halves: Floats, direction: Floats) -> Floats:
    blocks = np.array_split(halves, len(halves) // 1024 + 1)
    return np.concatenate([block.astype(np.float32) @ direction for block in blocks])


def _best(values: Floats, count: int) -> Ints:
    if count < 1:
        raise MklvisionError(f"top is {count}. Ask for one picture or more.")
    count = min(count, len(values))
    some = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return np.asarray(some[np.argsort(-values[some], kind="stable")[:count]])


def _list(places: Iterable[PathLike]) -> tuple[list[str], Ints, dict[str, Path]]:
    """Return the pictures' absolute paths and signatures, and each place by its absolute path."""
    found: dict[str, tuple[int, int, int]] = {}
    named = {str(Path.cwd() / place): Path(place) for place in places}
    for whole, place in named.items():
        check_exists(place)
        if not place.is_dir():
            found[whole] = signature(place.stat())
        for entry in pictures_among(walk(whole)) if place.is_dir() else ():
            try:
                found[entry.path] = signature(entry.stat())
            except OSError:  # a link that leads nowhere
                continue
    marks = np.fromiter(chain.from_iterable(found.values()), np.int64, 3 * len(found))
    return list(found), marks.reshape(-1, 3), named

"""What an index knows of each picture, kept in the cache in large chunks, which load quickly."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from mklkernels.arrays import Ints
from mklvision.base.cache import Cache, key_of
from mklvision.model.model import Model, Outputs
from mklvision.pictures.decoding import DECODER_VERSION
from mklvision.views.described import Described
from mklvision.views.jobs import Arrays
from mklvision.views.registry import VIEWS_VERSION

CHUNK = 2048

type Batch[Found] = tuple[list[Described], Found]
"""Pictures, and what was found for those that are readable."""


class Entries(NamedTuple):
    paths: list[str]
    """Absolute."""
    digests: list[str]
    signatures: Ints
    arrays: Arrays
    """Each has a row for each picture."""

    @classmethod
    def of(cls, results: Iterable[Described], arrays: Arrays) -> Entries:
        """Return those that are files. The `arrays` have a row for each readable picture."""
        readable, here = [result for result in results if result.error is None], Path.cwd()
        files = [(row, r) for row, r in enumerate(readable) if isinstance(r.picture, Path)]
        rows = np.array([row for row, _ in files], np.int64)
        return cls(
            [str(here / str(result.picture)) for _, result in files],
            [result.digest for _, result in files],
            np.array([result.signature for _, result in files], np.int64).reshape(-1, 3),
            {name: array[rows] for name, array in arrays.items()},
        )

    @classmethod
    def joined(cls, parts: Sequence[Entries]) -> Entries:
        return cls(
            [path for part in parts for path in part.paths],
            [digest for part in parts for digest in part.digests],
            np.concatenate([part.signatures for part in parts]),
            {name: np.concatenate([p.arrays[name] for p in parts]) for name in parts[0].arrays},
        )

    def take(self, rows: Sequence[int]) -> Entries:
        paths, digests = [self.paths[r] for r in rows], [self.digests[r] for r in rows]
        chosen = np.array(rows, np.int64)
        arrays = {name: array[chosen] for name, array in self.arrays.items()}
        return Entries(paths, digests, self.signatures[chosen], arrays)


class EntryStore[Found]:
    """The entries whose keys start with `prefix`. A subclass says what is kept of a picture."""

    def __init__(self, prefix: str, cache: Cache) -> None:
        self._prefix, self._cache = prefix, cache

    def entries(self, batch: Batch[Found]) -> Entries:
        raise NotImplementedError

    def nothing(self) -> Found:
        """Return what is found for no picture, which has the arrays' shapes and types."""
        raise NotImplementedError

    def passing(self, batches: Iterable[Batch[Found]]) -> Iterator[Batch[Found]]:
        """Store batches as they pass."""
        waiting: list[Entries] = []
        try:
            for batch in batches:
                waiting.append(self.entries(batch))
                if sum(len(part.paths) for part in waiting) >= CHUNK:
                    self.put(Entries.joined(waiting))
                    waiting.clear()
                yield batch
        finally:
            if waiting and not sys.is_finalizing():  # NumPy is gone by then
                self.put(Entries.joined(waiting))

    def load(self) -> tuple[Entries, dict[str, int]]:
        """Return all entries, and the row of each path's newest."""
        keys = self._cache.keys(self._prefix)[::-1]
        parts = [self.entries(([], self.nothing()))]
        for stored in (value for key in keys for value in self._cache.get([key]).values()):
            arrays = safetensors.numpy.load(stored)
            paths, digests = json.loads(arrays.pop("names").tobytes())
            parts.append(Entries(paths, digests, arrays.pop("signatures"), arrays))
        entries = Entries.joined(parts)
        rows = dict(zip(entries.paths, range(len(entries.paths)), strict=True))
        if len(entries.paths) > 1.5 * len(rows) or len(keys) > 50 + 2 * len(rows) / CHUNK:
            newest = list(rows.values())
            kept = {
                self.put(entries.take(newest[i : i + CHUNK])) for i in range(0, len(newest), CHUNK)
            }
            for key in set(keys) - kept:
                self._cache.delete(key)
        return entries, rows

    def put(self, entries: Entries) -> str:
        key = self._prefix + key_of(entries.paths, entries.signatures.tobytes())
        if entries.paths:
            names = np.frombuffer(json.dumps([entries.paths, entries.digests]).encode(), np.uint8)
            arrays = entries.arrays | {"names": names, "signatures": entries.signatures}
            self._cache.put({key: safetensors.numpy.save(arrays)})
        return key


class IndexStore(EntryStore[Outputs]):
    """A model's outputs."""

    def __init__(self, model: Model, cache: Cache) -> None:
        key = key_of(model.fingerprint, DECODER_VERSION, VIEWS_VERSION)
        super().__init__(f"outputs/{key}/", cache)
        self._model = model

    def entries(self, batch: Batch[Outputs]) -> Entries:
        results, outputs = batch
        halves = outputs._replace(sketches=outputs.sketches.astype(np.float16))
        return Entries.of(results, halves._asdict())

    def nothing(self) -> Outputs:
        return self._model.apply([])

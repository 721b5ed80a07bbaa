"""A model's outputs for pictures, kept in the cache in large chunks, which load quickly."""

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
from mklvision.views.registry import VIEWS_VERSION

CHUNK = 2048

ScoredBatch = tuple[list[Described], Outputs]


class Entries(NamedTuple):
    paths: list[str]
    """Absolute."""
    digests: list[str]
    signatures: Ints
    outputs: Outputs

    @classmethod
    def of(cls, batch: ScoredBatch) -> "Entries":
        """Return those of a batch that are files."""
        readable = [result for result in batch[0] if result.error is None]
        here = Path.cwd()
        files = [(row, r) for row, r in enumerate(readable) if isinstance(r.picture, Path)]
        outputs = batch[1].take(np.array([row for row, _ in files], np.int64))
        return cls(
            [str(here / str(result.picture)) for _, result in files],
            [result.digest for _, result in files],
            np.array([result.signature for _, result in files], np.int64).reshape(-1, 3),
            outputs._replace(sketches=outputs.sketches.astype(np.float16)),
        )

    @classmethod
    def joined(cls, parts: Sequence["Entries"]) -> "Entries":
        return cls(
            [path for part in parts for path in part.paths],
            [digest for part in parts for digest in part.digests],
            np.concatenate([part.signatures for part in parts]),
            Outputs.joined(part.outputs for part in parts),
        )

    def take(self, rows: Sequence[int]) -> "Entries":
        paths, digests = [self.paths[r] for r in rows], [self.digests[r] for r in rows]
        chosen = np.array(rows, np.int64)
        return Entries(paths, digests, self.signatures[chosen], self.outputs.take(chosen))


class IndexStore:
    def __init__(self, model: Model, cache: Cache) -> None:
        self._model, self._cache = model, cache
        self._prefix = f"outputs/{key_of(model.fingerprint, DECODER_VERSION, VIEWS_VERSION)}/"

    def passing(self, batches: Iterable[ScoredBatch]) -> Iterator[ScoredBatch]:
        """Store batches as they pass."""
        waiting: list[Entries] = []
        try:
            for batch in batches:
                waiting.append(Entries.of(batch))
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
        parts = [Entries.of(([], self._model.apply([])))]
        for stored in (value for key in keys for value in self._cache.get([key]).values()):
            arrays = safetensors.numpy.load(stored)
            paths, digests = json.loads(arrays["names"].tobytes())
            outputs = Outputs._make(arrays[name] for name in Outputs._fields)
            parts.append(Entries(paths, digests, arrays["signatures"], outputs))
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
            arrays = entries.outputs._asdict() | {"names": names, "signatures": entries.signatures}
            self._cache.put({key: safetensors.numpy.save(arrays)})
        return key

"""From pictures to views, through the cache."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mklkernels.arrays import Floats
from mklvision.base.cache import Cache, key_of
from mklvision.base.settings import ViewSettings
from mklvision.pictures.decoding import Picture
from mklvision.views.arrays import Array, library, on_host
from mklvision.views.described import Described
from mklvision.views.describer import Describer
from mklvision.views.features import LocalFeatures
from mklvision.views.jobs import Arrays, Job
from mklvision.views.patches import FLAW_VIEW, PATCH_VIEW, PATCHES, packed
from mklvision.views.registry import POOLINGS
from mklvision.views.sources import Sources, resolved
from mklvision.views.vocabulary import Encoding, Vocabulary


class Extractor(Describer):
    """Gives the named views of pictures, and computes only those that the cache lacks."""

    def __init__(
        self, sources: Sources, vocabularies: Mapping[str, Vocabulary], names: Iterable[str]
    ) -> None:
        self._vocabularies = vocabularies
        known = sources.config.all_views | PATCH_VIEW | FLAW_VIEW
        self._views = {name: known[name] for name in names}
        super().__init__(sources, {name: view.source for name, view in self._views.items()})
        self._keys = {name: self._key(view) for name, view in self._views.items()}
        self.key, self.names = key_of(self._keys), list(self._views)

    def entries(self, digest: str, views: Mapping[str, Floats]) -> dict[str, bytes]:
        return {self._place(digest, name): view.tobytes() for name, view in views.items()}

    def cached(self, digest: str) -> dict[str, Floats]:
        keys = {name: self._place(digest, name) for name in self._views}
        stored = self._sources.cache.get(keys.values())
        return {n: np.frombuffer(stored[k], np.float16) for n, k in keys.items() if k in stored}

    def _place(self, digest: str, name: str) -> str:
        return f"view/{digest}/{self._keys[name]}"

    def _key(self, view: ViewSettings) -> str:
        words = self._vocabularies[view.vocabulary].fingerprint if view.vocabulary else None
        return key_of(self._sources.key(view.source), view.pooling, view.cells, view.power, words)

    def pool(
        self,
        features: Sequence[LocalFeatures],
        names: Iterable[str],
        encodings: dict[str, Encoding] | None = None,
    ) -> dict[str, Array]:
        """`encodings` gathers the work that views of one vocabulary share."""
        local, n, pooled = LocalFeatures.joined(features), len(features), dict[str, Array]()
        owners = np.repeat(np.arange(n), [len(each.positions) for each in features])
        encodings = {} if encodings is None else encodings
        for name in names:
            if (view := self._views[name]).pooling == PATCHES:
                pooled[name] = list(map(packed, features))
                continue
            if view.vocabulary and view.vocabulary not in encodings:
                words = self._vocabularies[view.vocabulary]
                encodings[view.vocabulary] = Encoding(local.descriptors, words)
            given = encodings[view.vocabulary] if view.vocabulary else local
            n_cells = view.cells[0] * view.cells[1]
            cells = owners * n_cells + local.cells(*view.cells)
            values = resolved(POOLINGS[view.pooling].function)(given, cells, n * n_cells)
            pooled[name] = _as_views(values.reshape(n, -1), view.power)
        return pooled


def _as_views(values: Array, power: float) -> Floats:
    xp, sizes = library(values), abs(values)
    if power != 1:
        values = xp.copysign(sizes := sizes**power, values)
    # Kernels compare views at unit length or sum, so the scale is free to suit float16.
    values = values / xp.amax(sizes, axis=1, keepdims=True).clip(min=1e-37)
    return on_host(xp.asarray(values, dtype=xp.float16))


@dataclass(frozen=True)
class Describing(Job):
    """The job that gives all views. They are kept where a run on one machine finds them too."""

    extractor: Extractor = field(kw_only=True)
    """With the driver's cache, so it is not sent."""

    @classmethod
    def of(
        cls, sources: Sources, vocabularies: Mapping[str, Vocabulary],
        known: Mapping[Path, Described] | None = None, keep_patches: bool = False,
    ) -> Describing:  # fmt: skip
        """The views of the `known` pictures are taken as given.

        With `keep_patches`, the cache gets `PATCHES` too, which saves the maps a second pass.
        """
        views = list(sources.config.all_views)
        return cls._of(sources, vocabularies, views, [PATCHES] * keep_patches, known or {})

    @classmethod
    def of_patches(cls, sources: Sources, names: Sequence[str] = (PATCHES,)) -> Describing:
        """Return the job that gives only `PATCHES`, or other such views."""
        return replace(
            cls._of(sources, {}, list(names), [], {}),
            config=sources.config.model_copy(update={"views": PATCH_VIEW, "names": False}),
        )

    @classmethod
    def _of(
        cls, sources: Sources, vocabularies: Mapping[str, Vocabulary],
        views: list[str], only_cached: list[str], known: Mapping[Path, Described],
    ) -> Describing:  # fmt: skip
        config = sources.config

        def run(pictures: Iterable[Picture], cache: Cache) -> Iterator[Described]:
            extractor = Extractor(Sources(config, cache), vocabularies, views + only_cached)
            given = (known.get(p, p) if isinstance(p, Path) else p for p in pictures)
            for result in extractor.stream(given):
                for name in only_cached:
                    result.views.pop(name, None)
                yield result

        extractor = Extractor(sources, vocabularies, views)
        return cls(run, extractor.key, config, extractor=extractor)

    def entries(self, result: Described) -> dict[str, bytes]:
        return self.extractor.entries(result.digest, result.views)

    def recall(self, digest: str, cache: Cache) -> Arrays | None:
        views = self.extractor.cached(digest)
        return views if len(views) == len(self.extractor.names) else None

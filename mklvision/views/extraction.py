"""From pictures to views, through the cache."""

import pkgutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors.numpy
from pydantic import BaseModel

from mklkernels.arrays import Floats
from mklkernels.parallel import on_all_cores
from mklvision.base.cache import Cache, key_of
from mklvision.base.errors import UnreadablePicture
from mklvision.base.settings import NETWORK_SOURCES, Config, ViewSettings
from mklvision.pictures.decoding import DECODER_VERSION, Picture, Pixels, read_pixels
from mklvision.pictures.identity import look_up
from mklvision.views.described import Described
from mklvision.views.features import LocalFeatures, as_one_feature
from mklvision.views.jobs import Arrays, Job
from mklvision.views.registry import POOLINGS, SOURCES, VIEWS_VERSION
from mklvision.views.tiles import over_tiles
from mklvision.views.vocabulary import Encoding, Vocabulary


class Sources:
    """Makes local features. The networks' are dear, so they can be held until they are pooled."""

    def __init__(self, config: Config, cache: Cache) -> None:
        self.config, self.cache = config, cache
        self._network_keys = {source: self.key(source) for source in NETWORK_SOURCES}

    def key(self, source: str) -> str:
        """Return a key for everything that this source's features depend on."""
        settings = [s.model_dump_json() for s in self._settings(source)]
        settings += filter(None, [SOURCES[source].version])
        settings += [f"tile {self.config.tile}"] if self.config.tile else []
        return key_of(DECODER_VERSION, VIEWS_VERSION, self.config.pixels, source, settings)

    def features(
        self, picture: Picture, digest: str, sources: set[str], hold: bool = False
    ) -> dict[str, LocalFeatures]:
        keys = {s: self._held_key(digest, s) for s in sources & self._network_keys.keys()}
        held = self.cache.get(keys.values())
        found = {
            source: LocalFeatures(**safetensors.numpy.load(held[key]))
            for source, key in keys.items()
            if key in held
        }
        if missing := sources - set(found):
            pixels = read_pixels(picture, self.config.pixels)
            found |= {source: self.describe(source, pixels) for source in missing}
        for source in missing.intersection(keys) if hold else ():
            self.cache.put({keys[source]: safetensors.numpy.save(found[source]._asdict())})
        return found

    def release(self, digest: str, sources: set[str]) -> None:
        for source in sources & self._network_keys.keys():
            self.cache.delete(self._held_key(digest, source))

    def _held_key(self, digest: str, source: str) -> str:
        return f"held/{digest}/{self._network_keys[source]}"

    def _settings(self, source: str) -> list[BaseModel]:
        section = SOURCES[source].section
        return [getattr(self.config, section)] if section else []

    def describe(self, source: str, pixels: Pixels) -> LocalFeatures:
        named = SOURCES[source].function
        function = named if callable(named) else pkgutil.resolve_name(f"mklvision.views.{named}")

        def describe(part: Pixels) -> LocalFeatures:
            found = function(part, *self._settings(source))
            return found if isinstance(found, LocalFeatures) else as_one_feature(found, source)

        return (
            over_tiles(describe, pixels, self.config.tile) if self.config.tile else describe(pixels)
        )


class Extractor:
    """Gives the named views of pictures, and computes only those that the cache lacks."""

    def __init__(
        self, sources: Sources, vocabularies: Mapping[str, Vocabulary], names: Iterable[str]
    ) -> None:
        self._sources, self._vocabularies = sources, vocabularies
        self._views = {name: sources.config.all_views[name] for name in names}
        self._keys = {name: self._key(view) for name, view in self._views.items()}
        self.key = key_of(self._keys)

    def describe(self, picture: Picture, hold: bool = False) -> Described:
        """With `hold`, the network's tokens wait in the cache for views that come later."""
        try:
            digest, kept, signature = look_up(picture, self._sources.cache)
            views = self.cached(digest)
            if missing := [name for name in self._views if name not in views]:
                sources = {self._views[name].source for name in missing}
                pooled = self.pool(self._sources.features(kept, digest, sources, hold), missing, {})
                self._sources.cache.put(self.entries(digest, pooled))
                if not hold:
                    self._sources.release(digest, sources)
                views |= pooled
        except UnreadablePicture as error:
            return Described(picture, error=str(error))
        return Described(picture, digest, views, signature=signature)

    def entries(self, digest: str, views: Mapping[str, Floats]) -> dict[str, bytes]:
        return {self._place(digest, name): view.tobytes() for name, view in views.items()}

    def cached(self, digest: str) -> dict[str, Floats]:
        """Return those of a picture's views that the cache has."""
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
        features: Mapping[str, LocalFeatures],
        names: Iterable[str],
        encodings: dict[str, Encoding],
    ) -> dict[str, Floats]:
        """Return views. `encodings` gathers the work that views of one vocabulary share."""
        pooled: dict[str, Floats] = {}
        for name in names:
            view = self._views[name]
            local = features[view.source]
            if view.vocabulary and view.vocabulary not in encodings:
                words = self._vocabularies[view.vocabulary]
                encodings[view.vocabulary] = Encoding(local.descriptors, words)
            pool = pkgutil.resolve_name(f"mklvision.views.{POOLINGS[view.pooling].function}")
            given = encodings[view.vocabulary] if view.vocabulary else local
            values = pool(given, local.cells(*view.cells), view.cells[0] * view.cells[1]).ravel()
            values = np.copysign(np.abs(values) ** view.power, values)
            # Kernels compare views at unit length or sum, so the scale is free to suit float16.
            pooled[name] = (values / (np.abs(values).max() or 1)).astype(np.float16)
        return pooled


@dataclass(frozen=True)
class Describing(Job):
    """The job that gives all views. They are kept where a run on one machine finds them too."""

    extractor: Extractor = field(kw_only=True)
    """With the driver's cache, so it is not sent."""

    @classmethod
    def of(
        cls, sources: Sources, vocabularies: Mapping[str, Vocabulary],
        known: Mapping[Path, Described] | None = None,
    ) -> "Describing":  # fmt: skip
        """The views of the `known` pictures are taken as given."""
        config, given = sources.config, known or {}

        def run(pictures: Iterable[Picture], cache: Cache) -> Iterator[Described]:
            extractor = Extractor(Sources(config, cache), vocabularies, config.all_views)

            def describe(picture: Picture) -> Described:
                found = given.get(picture) if isinstance(picture, Path) else None
                return found or extractor.describe(picture)

            return on_all_cores(describe, pictures)

        extractor = Extractor(sources, vocabularies, config.all_views)
        return cls(run, extractor.key, config, extractor=extractor)

    def entries(self, result: Described) -> dict[str, bytes]:
        return self.extractor.entries(result.digest, result.views)

    def recall(self, digest: str, cache: Cache) -> Arrays | None:
        views = self.extractor.cached(digest)
        return views if self.config and len(views) == len(self.config.all_views) else None

"""From pictures to views, through the cache."""

import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import safetensors.numpy
from pydantic import BaseModel

from mklkernels.arrays import Floats
from mklvision.cache import Cache, key_of
from mklvision.config import Config, ViewSettings
from mklvision.errors import UnreadablePicture
from mklvision.identity import identify_and_keep
from mklvision.images import DECODER_VERSION, Picture, Pixels, read_pixels
from mklvision.views import POOLINGS, SOURCES, VIEWS_VERSION
from mklvision.views.features import Features
from mklvision.views.vocabulary import Encoding, Vocabulary


@dataclass(frozen=True)
class Described:
    """A picture's hash and its views as float16, or why it could not be read."""

    picture: Picture
    digest: str = ""
    views: dict[str, Floats] = field(default_factory=dict)
    error: str | None = None


class Sources:
    """Makes local features. The network's are dear, so they can be held until they are pooled."""

    def __init__(self, config: Config, cache: Cache) -> None:
        self.config, self.cache = config, cache
        self._network_key = self.key("network")

    def key(self, source: str) -> str:
        """Return a key for everything that this source's features depend on."""
        settings = [s.model_dump_json() for s in self._settings(source)]
        return key_of(DECODER_VERSION, VIEWS_VERSION, self.config.pixels, source, settings)

    def features(
        self, picture: Picture, digest: str, sources: set[str], hold: bool = False
    ) -> dict[str, Features]:
        found = {}
        held = self.cache.get([self._held_key(digest)] if "network" in sources else [])
        for stored in held.values():
            found["network"] = Features(**safetensors.numpy.load(stored))
        if missing := sources - set(found):
            pixels = read_pixels(picture, self.config.pixels)
            found |= {source: self._describe(source, pixels) for source in missing}
        if hold and "network" in missing:
            stored = safetensors.numpy.save(found["network"]._asdict())
            self.cache.put({self._held_key(digest): stored})
        return found

    def release(self, digest: str) -> None:
        self.cache.delete(self._held_key(digest))

    def _held_key(self, digest: str) -> str:
        return f"held/{digest}/{self._network_key}"

    def _settings(self, source: str) -> list[BaseModel]:
        section = SOURCES[source].section
        return [getattr(self.config, section)] if section else []

    def _describe(self, source: str, pixels: Pixels) -> Features:
        describe = pkgutil.resolve_name(f"mklvision.views.{SOURCES[source].function}")
        features: Features = describe(pixels, *self._settings(source))
        return features


class Extractor:
    """Gives the named views of pictures, and computes only those that the cache lacks."""

    def __init__(
        self, sources: Sources, vocabularies: Mapping[str, Vocabulary], names: Iterable[str]
    ) -> None:
        self._sources, self._vocabularies = sources, vocabularies
        self._views = {name: sources.config.views[name] for name in names}
        self._keys = {name: self._key(view) for name, view in self._views.items()}

    def describe(self, picture: Picture) -> Described:
        cache = self._sources.cache
        try:
            digest, kept = identify_and_keep(picture, cache)
            keys = {name: f"view/{digest}/{key}" for name, key in self._keys.items()}
            stored = cache.get(keys.values())
            if missing := [name for name, key in keys.items() if key not in stored]:
                sources = {self._views[name].source for name in missing}
                pooled = self._pool(self._sources.features(kept, digest, sources), missing)
                fresh = {keys[name]: view.tobytes() for name, view in pooled.items()}
                cache.put(fresh)
                self._sources.release(digest)
                stored |= fresh
        except UnreadablePicture as error:
            return Described(picture, error=str(error))
        views: dict[str, Floats] = {
            n: np.frombuffer(stored[k], np.float16) for n, k in keys.items()
        }
        return Described(picture, digest, views)

    def _key(self, view: ViewSettings) -> str:
        words = self._vocabularies[view.vocabulary].fingerprint if view.vocabulary else None
        return key_of(self._sources.key(view.source), view.pooling, view.cells, view.power, words)

    def _pool(self, features: dict[str, Features], names: list[str]) -> dict[str, Floats]:
        encodings: dict[str, Encoding] = {}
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

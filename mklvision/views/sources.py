"""From pixels to local features."""

import pkgutil
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import safetensors.numpy
from pydantic import BaseModel

from mklvision.base.cache import Cache, key_of
from mklvision.base.device import CPU, current_device
from mklvision.base.settings import NETWORK_SOURCES, Config
from mklvision.pictures.decoding import DECODER_VERSION
from mklvision.views.features import LocalFeatures, as_one_feature
from mklvision.views.registry import SOURCES, VIEWS_VERSION
from mklvision.views.tiles import Tiles, Tiling


class Started(NamedTuple):
    """A core's part of one source's work on one picture."""

    tiling: Tiling
    parts: list[Any]
    """For each tile, its features or a network's inputs."""


class Sources:
    """Makes local features. The networks' are dear, so they can be held until they are pooled."""

    def __init__(self, config: Config, cache: Cache) -> None:
        self.config, self.cache = config, cache
        self.device = current_device() if config.networks else CPU
        self._network_keys = {source: self.key(source) for source in NETWORK_SOURCES}

    def key(self, source: str) -> str:
        """Return a key for everything that this source's features depend on."""
        settings = [s.model_dump_json() for s in self._settings(source)]
        settings += filter(None, [SOURCES[source].version])
        settings += [f"tile {self.config.tile}"] if self.config.tile else []
        if source in NETWORK_SOURCES and self.device != CPU:
            settings.append(self.device.partition(":")[0])
        return key_of(DECODER_VERSION, VIEWS_VERSION, self.config.pixels, source, settings)

    def start(self, source: str, tiles: Tiles) -> Started:
        if source in NETWORK_SOURCES:
            return Started(tiles.tiling, list(map(self._network(source).inputs, tiles.each())))
        function, settings = resolved(SOURCES[source].function), self._settings(source)
        found = (function(tile, *settings) for tile in tiles.each(SOURCES[source].grey))
        parts = [f if isinstance(f, LocalFeatures) else as_one_feature(f, source) for f in found]
        return Started(tiles.tiling, parts)

    def finish(self, source: str, pictures: Sequence[Started]) -> list[LocalFeatures]:
        """Return each picture's features. A network runs here, on all the pictures at once."""
        parts = [part for picture in pictures for part in picture.parts]
        if source in NETWORK_SOURCES:
            parts = self._network(source).describe_all(parts)
        features = iter(parts)
        return [each.tiling.join(list(islice(features, len(each.parts)))) for each in pictures]

    def describe(self, source: str, tiles: Tiles) -> LocalFeatures:
        return self.finish(source, [self.start(source, tiles)])[0]

    def held(self, digest: str, sources: Iterable[str]) -> dict[str, LocalFeatures]:
        """Return those of a picture's features that `holding` has put in the cache."""
        keys = {s: self._held_key(digest, s) for s in sources if s in NETWORK_SOURCES}
        stored = self.cache.get(keys.values())
        return {
            source: LocalFeatures(**safetensors.numpy.load(stored[key]))
            for source, key in keys.items()
            if key in stored
        }

    def holding(self, digest: str, source: str, features: LocalFeatures) -> dict[str, bytes]:
        """Return what the cache needs for `held`."""
        arrays = {name: a.copy() for name, a in features.on_host()._asdict().items()}
        return {self._held_key(digest, source): safetensors.numpy.save(arrays)}

    def release(self, digest: str, sources: Iterable[str]) -> None:
        for source in sources:
            self.cache.delete(self._held_key(digest, source))

    def _held_key(self, digest: str, source: str) -> str:
        return f"features/{digest}/{self._network_keys[source]}"

    def _network(self, source: str) -> Any:
        return resolved(SOURCES[source].function)(*self._settings(source), self.device)

    def _settings(self, source: str) -> list[BaseModel]:
        section = SOURCES[source].section
        return [getattr(self.config, section)] if section else []


def resolved(named: str | Callable[..., Any]) -> Callable[..., Any]:
    """Return a function of the registry's tables."""
    return named if callable(named) else _imported(named)


_imported = cache(lambda name: pkgutil.resolve_name(f"mklvision.views.{name}"))

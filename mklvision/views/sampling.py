"""Finding vocabularies for a collection: stored ones if they still suit it, else new ones."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np
import safetensors.numpy

from mklkernels.arrays import Floats
from mklvision.base.cache import Cache, key_of
from mklvision.base.errors import MklvisionError
from mklvision.base.progress import Progress
from mklvision.base.settings import Config, VocabularySettings
from mklvision.pictures.decoding import Picture
from mklvision.views.described import Described
from mklvision.views.describer import Describer
from mklvision.views.features import LocalFeatures
from mklvision.views.jobs import Job
from mklvision.views.recurring import fit_recurring, rarest
from mklvision.views.sources import Sources
from mklvision.views.vocabulary import Vocabulary

_SAMPLE_PICTURES, _SAMPLE_TILED = 512, 256
_SAMPLE_DESCRIPTORS = 80_000

_Kind = tuple[str, float]
"""A source, and the `rare` share of it."""


def find_vocabularies(
    sources: Sources, pictures: Mapping[str, Picture], progress: Progress
) -> dict[str, Vocabulary]:
    """Return the vocabularies that the views need, for `pictures` by hash."""
    needed = sources.config.used_vocabularies
    vocabularies = stored_vocabularies(sources, pictures)
    if missing := {name: needed[name] for name in needed if name not in vocabularies}:
        sample = sorted(pictures)[: sample_size(sources.config)]  # as good as a random draw
        kinds = {(settings.source, settings.rare) for settings in missing.values()}
        descriptors = _draw(
            sources, {digest: pictures[digest] for digest in sample}, kinds, progress
        )
        for name, settings in progress(missing.items(), "Finding visual words", len(missing)):
            drawn = descriptors[settings.source, settings.rare]
            vocabulary = vocabularies[name] = (
                fit_recurring(drawn, settings)
                if settings.rare < 1
                else Vocabulary.fit(np.concatenate(drawn), settings)
            )
            prefix, suffix = _prefix(sources, settings), vocabulary.fingerprint[:24]
            sources.cache.put(
                {
                    f"words/{prefix}{suffix}": safetensors.numpy.save(vocabulary.arrays()),
                    f"sample/{prefix}{suffix}": " ".join(sample).encode(),
                }
            )
    return vocabularies


def stored_vocabularies(sources: Sources, digests: Collection[str]) -> dict[str, Vocabulary]:
    """Return those of the needed vocabularies that the cache has for these pictures."""
    needed = sources.config.used_vocabularies
    found = {name: _stored(sources, settings, digests) for name, settings in needed.items()}
    return {name: vocabulary for name, vocabulary in found.items() if vocabulary}


def sample_size(config: Config) -> int:
    return _SAMPLE_TILED if config.tile else _SAMPLE_PICTURES


def _prefix(sources: Sources, settings: VocabularySettings) -> str:
    return key_of(sources.key(settings.source), settings.model_dump_json()) + "/"


def _stored(
    sources: Sources, settings: VocabularySettings, pictures: Collection[str]
) -> Vocabulary | None:
    """Return a vocabulary that was fitted on this collection, before pictures were added to it.

    One that saw many other pictures is not taken, nor one from under half of today's sample.
    """
    cache = sources.cache
    for key in cache.keys(f"sample/{_prefix(sources, settings)}"):
        sample = cache.get([key]).get(key, b"").decode().split()
        present = sum(digest in pictures for digest in sample)
        if present >= max(0.9 * len(sample), min(len(pictures), sample_size(sources.config)) / 2):
            for stored in cache.get([key.replace("sample/", "words/")]).values():
                return Vocabulary(**safetensors.numpy.load(stored))
    return None


def _draw(
    sources: Sources, sample: dict[str, Picture], kinds: set[_Kind], progress: Progress
) -> dict[_Kind, list[Floats]]:
    """Return an equal share of each picture's descriptors, for each kind."""
    share, config = _SAMPLE_DESCRIPTORS // len(sample), sources.config

    def run(pictures: Iterable[Picture], cache: Cache) -> Iterator[Described]:
        return _Sampler(Sources(config, cache), kinds, share).stream(pictures, hold=True)

    key = key_of(share, [(sources.key(source), rare) for source, rare in sorted(kinds)])
    results = Job(run, key, config).over(sample.values(), sources.cache)
    drawn = [r.views for r in progress(results, "Sampling pictures", len(sample)) if r.views]
    if not drawn:
        raise MklvisionError("None of the pictures can be read. Check that they open in a viewer.")
    return {kind: [views[str(kind)] for views in drawn] for kind in kinds}


class _Sampler(Describer):
    def __init__(self, sources: Sources, kinds: set[_Kind], count: int) -> None:
        self._kinds, self._count = {str(kind): kind for kind in kinds}, count
        super().__init__(sources, {name: source for name, (source, _) in self._kinds.items()})

    def pool(
        self, features: Sequence[LocalFeatures], names: Iterable[str]
    ) -> dict[str, list[Floats]]:
        descriptors = [each.on_host().descriptors for each in features]
        return {n: [_pick(d, self._kinds[n][1], self._count) for d in descriptors] for n in names}


def _pick(descriptors: Floats, rare: float, count: int) -> Floats:
    order = np.random.default_rng(0).permutation(len(descriptors))
    return descriptors[order[:count]] if rare == 1 else rarest(descriptors[order], rare)[:count]

"""Finding pictures by words, with an image-text network and no model.

A picture's regions take 54 KB, which is too much to read for a whole collection. So the index
keeps only the whole picture's embedding, in bytes. That picks candidates, and their regions then
rank them as a tag's name would.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from mklkernels.arrays import Floats
from mklkernels.parallel import one_blas_thread
from mklvision.base.cache import Cache, key_of
from mklvision.base.errors import MklvisionError
from mklvision.base.files import PathLike
from mklvision.base.progress import Progress, silent
from mklvision.base.settings import REGIONS, Config
from mklvision.model.model import BATCH
from mklvision.model.names import N_REGIONS, NameScorer
from mklvision.pictures.inputs import PictureInput
from mklvision.search.listing import Files, Listing, Places, describe_example
from mklvision.search.ranking import Hit, best, check_top, dots
from mklvision.search.stored import Batch, Entries, EntryStore
from mklvision.views.extraction import Describing, Extractor
from mklvision.views.jobs import Arrays, checksum
from mklvision.views.networks.hub import with_pinned_networks
from mklvision.views.presets import load_config
from mklvision.views.sources import Sources

_CANDIDATES = 500


def search_text(
    pictures: Places,
    words: str,
    top: int = 20,
    config: Config | PathLike = "default",
    *,
    progress: Progress = silent,
) -> list[Hit]:
    """Return the pictures that some words describe best. For many searches, keep a `WordIndex`.

    Args:
        pictures: Files, or folders to search.
        words: A word or a phrase, in any language that the network knows.
        top: How many to return.
        config: A preset's name, a TOML file, or settings. Only their image-text network runs.
        progress: Is told of the pictures that are new to the index.
    """
    _check_query(words, top)  # a mistake should not wait for the index
    return WordIndex.of(pictures, config, progress).with_text(words, top)


def settings_for_words(config: Config) -> Config:
    """Return a model's settings if they have an image-text network, and else the default ones."""
    return config if "image_text" in config.networks else load_config()


@dataclass(frozen=True)
class WordIndex:
    """Holds the pictures as they were when it was made. It serves every model, or none."""

    _config: Config
    _scorer: NameScorer
    _listing: Listing

    @classmethod
    def of(
        cls, pictures: Places, config: Config | PathLike = "default", progress: Progress = silent
    ) -> Self:
        """Return files and folders ready to search. What was tagged is not described again.

        Args:
            pictures: Files, or folders to search.
            config: A preset's name, a TOML file, or settings. Only their image-text network runs.
            progress: Is told of the pictures that are new to the index.
        """
        return cls.over(Files.among(pictures), load_config(config), None, progress)

    @classmethod
    def over(
        cls, files: Files, config: Config, scorer: NameScorer | None, progress: Progress
    ) -> Self:
        """Like `of`. A model's `scorer` has the everyday words, which spares the text tower."""
        if "image_text" not in config.networks:
            raise MklvisionError(
                "These settings have no image-text network, so they cannot search by words. "
                "Use the preset default or accurate."
            )
        only_regions = config.with_views(()).model_copy(update={"names": True, "tile": None})
        config = with_pinned_networks(only_regions)
        with closing(Cache()) as cache:
            scorer = scorer or NameScorer.of([], config, cache)
            job = Describing.of(Sources(config, cache), {})
            store = _SketchStore(scorer, job.extractor.key, cache)

            def examine(paths: Iterable[Path]) -> Iterator[Batch[Arrays]]:
                results = job.over(paths, cache)
                while batch := list(islice(results, BATCH)):
                    yield batch, _sketches([r.views[REGIONS] for r in batch if r.views], scorer)

            return cls(config, scorer, Listing.of(files, store, examine, progress))

    def __len__(self) -> int:
        return len(self._listing.rows)

    def with_text(self, words: str, top: int = 20) -> list[Hit]:
        """Return the `top` pictures that the `words` describe best."""
        _check_query(words, top)
        arrays = self._listing.entries.arrays
        with closing(Cache()) as cache:
            scorer = NameScorer.of([words.strip()], self._config, cache)
            with one_blas_thread():  # the products are too small to share
                rough = dots(arrays["codes"], scorer.directions[0]) * arrays["slopes"]
                found = self._candidates(rough + arrays["offsets"], top, cache)
                return self._hits({row: scorer.scores([view])[0, 0] for row, view in found}, top)

    def like(self, picture: PictureInput, top: int = 20) -> list[Hit]:
        """Return the `top` pictures whose embeddings have the largest cosine with this one's."""
        arrays, regions = self._listing.entries.arrays, self._scorer.regions
        with closing(Cache()) as cache:
            own = regions(describe_example(picture, self._extractor(cache)).views[REGIONS])[0]
            found = self._candidates(dots(arrays["codes"], own) * arrays["slopes"], top, cache)
            return self._hits({row: regions(view)[0] @ own for row, view in found}, top)

    def _candidates(self, rough: Floats, top: int, cache: Cache) -> Iterator[tuple[int, Floats]]:
        """Yield the rows with the best `rough` scores, each with its view `REGIONS`."""
        rows = self._listing.rows
        rows = rows[best(rough[rows], max(_CANDIDATES, 3 * top))]
        for row, views in self._listing.views(self._extractor(cache), 1).of(rows):
            yield row, views[REGIONS]

    def _hits(self, scores: dict[int, float], top: int) -> list[Hit]:
        rows, values = list(scores), np.array(list(scores.values()))
        return [Hit(self._listing.path(rows[i]), float(values[i])) for i in best(values, top)]

    def _extractor(self, cache: Cache) -> Extractor:
        return Extractor(Sources(self._config, cache), {}, [REGIONS])


class _SketchStore(EntryStore[Arrays]):
    def __init__(self, scorer: NameScorer, view_key: str, cache: Cache) -> None:
        super().__init__(f"words/{key_of(view_key, checksum(scorer.everyday))}/", cache)
        self._scorer = scorer

    def entries(self, batch: Batch[Arrays]) -> Entries:
        return Entries.of(*batch)

    def nothing(self) -> Arrays:
        return _sketches([], self._scorer)


def _sketches(views: list[Floats], scorer: NameScorer) -> Arrays:
    """Return arrays such that `codes @ text * slopes + offsets` is about each picture's score.

    It is the score that the picture would get if every region were like the whole. That is linear
    in the text's embedding, so its values at zero and at the picture's own embedding fix it.
    """
    codes = np.zeros((len(views), scorer.everyday.shape[1]), np.int8)
    slopes, offsets = np.zeros((2, len(views)), np.float32)
    for i, view in enumerate(views):
        whole = scorer.regions(view)[0]
        probes = replace(scorer, directions=np.array([0 * whole, whole]))
        at_zero, at_whole = probes.scores([np.tile(whole, N_REGIONS)])[0]
        step = np.abs(whole).max() / 127 or 1
        codes[i], slopes[i], offsets[i] = (
            np.rint(whole / step),
            (at_whole - at_zero) * step,
            at_zero,
        )
    return {"codes": codes, "slopes": slopes, "offsets": offsets}


def _check_query(words: str, top: int) -> None:
    check_top(top)
    if not words.strip():
        raise MklvisionError('There are no words to search by. Give some, such as "a red car".')

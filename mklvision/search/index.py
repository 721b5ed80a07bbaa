"""A collection as a model sees it, to be searched."""

from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np

from mklkernels.arrays import Floats, Ints, unit_rows
from mklvision.base.cache import Cache
from mklvision.base.errors import MklvisionError
from mklvision.base.progress import Progress
from mklvision.labels.answers import YES
from mklvision.labels.assembling import pick_tags
from mklvision.learning.active import select_batch
from mklvision.model.annotation import annotations_of, with_answers
from mklvision.model.model import Model, Outputs
from mklvision.model.scoring import extractor_for, score_pictures
from mklvision.pictures.inputs import PictureInput
from mklvision.search.likeness import Views, most_like
from mklvision.search.listing import Files, Listing, Places, describe_example
from mklvision.search.ranking import Hit, best, dots
from mklvision.search.stored import IndexStore
from mklvision.search.words import WordIndex, settings_for_words
from mklvision.views.described import Described

_RIDGE = 0.02


@dataclass(frozen=True)
class Index:
    """Holds the pictures as they were when it was made. Make one with `Tagger.index`."""

    model: Model
    _listing: Listing
    _progress: Progress

    @classmethod
    def of(cls, model: Model, places: Places, progress: Progress) -> Self:
        """Look up the pictures in the cache, and score those that are new or changed."""
        with closing(Cache()) as cache:
            store, score = IndexStore(model, cache), partial(score_pictures, model, cache=cache)
            return cls(model, Listing.of(Files.among(places), store, score, progress), progress)

    def __len__(self) -> int:
        return len(self._rows)

    def with_tag(self, tag: str, top: int = 20) -> list[Hit]:
        """Return the pictures that most likely have the tag."""
        tag, *others = pick_tags(self.model.tags, [tag])
        if others:
            raise MklvisionError(f"Both {tag!r} and {others[0]!r} match. Name one in full.")
        t, outputs = self.model.tags.index(tag), self._outputs
        order = best(self.model.probability_of(t, outputs.scores)[self._rows], top)
        rows = self._rows[order]
        listing = self._listing
        found = [Described(listing.path(row), listing.entries.digests[row]) for row in rows]
        said = with_answers(annotations_of(self.model, found, outputs.take(rows)), self.model)
        return [
            Hit(a.path, a.probabilities[tag], a.decisions[tag], a.giver(tag))
            for a in said
            if a.path
        ]

    def with_text(self, words: str, top: int = 20) -> list[Hit]:
        """Return the `top` pictures that the `words` describe best. See `search_text`.

        The first call opens the pictures' `WordIndex`. If the model has no image-text network,
        that takes the one of the preset `default`.
        """
        return self._words.with_text(words, top)

    def like(self, picture: PictureInput, top: int = 20) -> list[Hit]:
        """Return the pictures that are most like this one, by the kernel that the tags learned.

        A model that knows only names has learned none, and goes by its network's embeddings.
        """
        model, listing = self.model, self._listing
        if not model.used_views:
            return self._words.like(picture, top)
        with closing(Cache()) as cache:
            extractor = extractor_for(model, cache)
            example = describe_example(picture, extractor).views
            found = most_like(
                example, model.kernels, {name: model.shares[name] for name in model.used_views},
                listing.views(extractor, len(example)), self._rows, self._guesses(example), top,
            )  # fmt: skip
        return [Hit(listing.path(row), similarity) for row, similarity in found.items()]

    def to_label(self, top: int = 20) -> list[Path]:
        """Return the pictures whose labels would teach the most, of those not trained on."""
        model, outputs = self.model, self._outputs.take(self._rows)
        digests = self._listing.entries.digests
        free = np.array([digests[row] not in model.labelled for row in self._rows])
        places = outputs.sketches if outputs.sketches.any() else outputs.scores
        centre = places.mean(axis=0, dtype=np.float32)

        def directions(rows: Ints) -> Floats:
            return unit_rows((places[rows] - centre).astype(np.float32))

        examples = (model.labels == YES).sum(axis=0)
        p = model.probabilities(outputs.scores)
        chosen = select_batch(directions, p, examples, free, top) if free.any() else ()
        return [self._listing.path(self._rows[i]) for i in chosen]

    @property
    def _rows(self) -> Ints:
        return self._listing.rows

    @property
    def _outputs(self) -> Outputs:
        return Outputs(**self._listing.entries.arrays)

    @cached_property
    def _words(self) -> WordIndex:
        config = settings_for_words(self.model.config)
        return WordIndex.over(self._listing.files(), config, self.model.names, self._progress)

    def _guesses(self, example: Views) -> Floats:
        """Return how near each picture is to the example, by Nyström features or else by scores."""
        model, stored = self.model, self._outputs
        own = model.apply([example])
        if not (names := [name for name in model.used_views if name in model.support_rows]):
            return np.asarray(-((stored.scores[self._rows] - own.scores) ** 2).sum(axis=1))
        K = np.zeros((len(model.anchors), len(model.anchors)))
        for name in names:
            rows = model.kernels[name].rows(model.support_rows[name][model.anchors])
            K += model.shares[name] * model.kernels[name].kernel(rows, rows)
        # Without the part that all pictures share, those that are like everything do not win.
        K -= K.mean(axis=0)
        K -= K.mean(axis=1, keepdims=True)
        ridge = _RIDGE * np.trace(K) / len(K) * np.eye(len(K)) + 1e-9 * np.eye(len(K))
        direction = np.linalg.solve(K + ridge, own.sketches[0] - own.sketches[0].mean())
        return dots(stored.sketches, direction.astype(np.float32))[self._rows]

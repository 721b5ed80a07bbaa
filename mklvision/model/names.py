"""How well a tag's name describes a picture, by an image-text network.

A region's score is its cosine with the name, less a soft maximum of its cosines with everyday
words. So the name must describe it better than other words do, and no tag affects another. A
picture's score weighs the whole with the best large and the best small region.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mklkernels.arrays import Bools, Floats, unit_rows
from mklkernels.parallel import batches
from mklvision.base.cache import Cache
from mklvision.base.device import CPU
from mklvision.base.settings import Config
from mklvision.labels.hierarchy import levels
from mklvision.views.arrays import Array, beside, library, on_device, on_host, unit_length

N_REGIONS = 35
"""The whole picture, nine large regions and 25 small ones."""

_PROMPTS = ("{}", "a photo of a {}.")
_SHARPNESS = 45
_AT_ONCE = 8  # pictures whose regions stay in the processor's cache
_SCALES = ((slice(0, 1), 25), (slice(1, 10), 25), (slice(10, N_REGIONS), 50))  # regions, and weight
_EVERYDAY = """
    room kitchen street field forest beach mountain sky water grass road building wall floor
    window door tree flower garden snow food drink fruit cake plate cup book paper sign toy tool
    machine computer phone camera lamp clock bag box shoe clothes hat face hand crowd party
    sport game music shop office bridge fence rock sand night light pattern texture painting
    animal vehicle furniture object man woman child baby dog cat horse cow sheep bird fish
    insect deer elephant monkey rabbit car truck bus train bicycle motorcycle boat airplane
    chair table bed sofa shelf television bottle glass plant curtain carpet mirror house church
    tower city river lake cloud sunset farm park stairs wheel ball umbrella statue flag guitar
    candle basket pillow bathroom restaurant station harbour map logo metal wood
"""
_SCENES = """
    room kitchen street field forest beach garden snow party sport game music shop office night
    light pattern texture farm park city sunset bathroom restaurant station harbour
"""
_MORE_SCENES = """
    indoors outdoors daytime summer autumn winter fog rain landscape underwater aerial holiday
    wedding concert blurry dark overexposed monochrome vintage screenshot
"""


@dataclass(frozen=True)
class NameScorer:
    """Scores are about 7 for a picture that shows the thing, and about -1 for one that does not."""

    directions: Floats
    """Each name's embedding, shape (n_tags, width)."""
    everyday: Floats
    """Those of the everyday words."""

    @classmethod
    def of(cls, texts: Sequence[str], config: Config, cache: Cache) -> Self:
        """Embed texts. The networks of `config` must be pinned."""
        from mklvision.views.networks.text import embed_texts  # it loads OpenCV

        prompts = [p.format(text) for text in (*texts, *_EVERYDAY.split()) for p in _PROMPTS]
        rows = embed_texts(prompts, config.image_text, cache)
        rows = unit_rows(rows.reshape(-1, len(_PROMPTS), rows.shape[1]).sum(axis=1))
        return cls(rows[: len(texts)], rows[len(texts) :])

    @classmethod
    def for_tags(cls, tags: Sequence[str], config: Config, cache: Cache) -> Self:
        """Embed each tag's description, or else its name."""
        given = {name.casefold(): text for name, text in config.descriptions.items()}
        texts = [
            given.get(tag.casefold()) or given.get(levels(tag)[-1].casefold()) or as_words(tag)
            for tag in tags
        ]
        return cls.of(texts, config, cache)

    def scores(self, views: Iterable[Floats], device: str = CPU) -> Floats:
        """Return shape (n_pictures, n_tags), from each picture's view `REGIONS`."""
        rows: list[Floats] = [np.zeros((0, len(self.directions)))]
        for batch in batches(views, _AT_ONCE if device == CPU else 16 * _AT_ONCE):
            rows.append(self.from_margins(self.margins(batch, device)))
        return np.concatenate(rows)

    @staticmethod
    def from_margins(margins: Array) -> Floats:
        xp = library(margins)
        return on_host(sum(weight * xp.amax(margins[:, part], axis=1) for part, weight in _SCALES))

    def margins(self, views: Sequence[Floats], device: str = CPU) -> Array:
        """Return each region's score, shape (n_pictures, N_REGIONS, n_tags)."""
        stacked = on_device(np.array(views), device)
        regions, xp = unit_length(stacked.reshape(len(views), N_REGIONS, -1)), library(stacked)
        others = xp.exp(_SHARPNESS * (regions @ beside(regions, self.everyday).T))
        usual = xp.log(others.mean(axis=2, keepdims=True)) / _SHARPNESS
        return regions @ beside(regions, self.directions).T - usual

    def are_scenes(self, config: Config, cache: Cache) -> Bools:
        """Tell whether each name is nearer to words for a whole picture than for things."""
        more = self.of(_MORE_SCENES.split(), config, cache).directions
        is_scene = np.append(np.isin(_EVERYDAY.split(), _SCENES.split()), np.ones(len(more), bool))
        votes = np.exp(_SHARPNESS * (self.directions @ np.vstack([self.everyday, more]).T - 1))
        return np.asarray(votes @ is_scene > votes.sum(axis=1) / 2)

    def regions(self, view: Floats) -> Floats:
        """Return the embeddings in one picture's view `REGIONS`, the whole picture's first."""
        return unit_rows(view.astype(np.float32).reshape(-1, self.everyday.shape[1]))


def as_words(tag: str) -> str:
    """Return `pet|GermanShepherd` or `german_shepherd` as a person would write it."""
    return re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|_+", " ", levels(tag)[-1]).strip() or tag

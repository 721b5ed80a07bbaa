"""Learning where the tags are, from the tags alone or with some boxes.

A first guess marks each example's object and its ground. A linear discriminant between the two, in
all examples, gives a better guess, and that a second discriminant. Taking the ground from the
examples themselves keeps water out of the map of boats. Boxes, where there are any, count as much
as all the guesses together, and set the map's threshold.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mklkernels.arrays import Floats
from mklvision.base.settings import REGIONS
from mklvision.labels.answers import YES
from mklvision.labels.boxes import Box, overlaps
from mklvision.learning.map_examples import MapExamples
from mklvision.learning.token_space import TokenSpace
from mklvision.model.maps import THRESHOLD, Locator, Tokens, above_zero, stretched
from mklvision.model.model import Model
from mklvision.model.objects import THRESHOLDS, Hills
from mklvision.views.patches import PATCHES, Patches
from mklvision.views.vocabulary import Encoding

_ROUNDS, _OBJECT, _GROUND = 2, 0.7, 0.3
_CONFUSED = 0.1  # a map that misranks more pairs of pictures is tried again, from another guess
_NAME_EXAMPLES = 3  # a name counts as much as this many
_FITTING_SCORE = 2  # the least median score of a name that describes the examples
# A tag has no place if its ground shows it nearly as well, or its maps cover much of the edge.
_MOST_IN_GROUND, _MOST_OF_EDGE = 0.6, 0.33
_FEW = 5  # fewer examples cannot show that
_PULL = 0.5  # of a chosen threshold toward the usual one
_BOXED = 24  # pictures that a threshold is chosen on


class _Example(NamedTuple):
    tokens: Tokens
    regions: Floats | None
    boxes: list[Box]


class TagMap(NamedTuple):
    plane: Floats
    name_share: float
    threshold: float
    placed: bool
    n_examples: int


@dataclass(frozen=True)
class MapLearner:
    model: Model
    pictures: MapExamples
    space: TokenSpace
    by_names: Locator

    def learn(self, tag: int) -> TagMap:
        if not (examples := self._examples(tag)):
            plane, names = np.zeros_like(self.space.mean), self.by_names
            return TagMap(
                plane, names.name_shares[tag], names.thresholds[tag], names.placed[tag], 0
            )
        named, tried = self._by_name(tag, examples), []
        for guesses in self._first_guesses(tag, examples, named):
            plane, maps = self._fit(examples, guesses)
            tried.append((plane, maps, placed := self._is_a_place(examples, maps)))
            if placed and self._confusion(tag, examples, plane) <= _CONFUSED:
                break
        else:
            plane, maps, placed = tried[0]

        share = _NAME_EXAMPLES / (_NAME_EXAMPLES + len(examples)) if named else 0.0
        threshold = Locator.threshold_for(share)
        if any(each.boxes for each in examples):
            maps = [(1 - share) * a + share * b for a, b in zip(maps, named or maps, strict=True)]
            threshold, placed = _best_threshold(examples, maps, threshold), True
        elif named:
            placed &= bool(self.by_names.placed[tag])
        return TagMap(plane, share, threshold, placed, len(examples))

    def _first_guesses(
        self, tag: int, examples: list[_Example], named: list[Floats]
    ) -> Iterator[list[Floats]]:
        """Yield the likeliest first.

        A small thing is lost in its picture's mean token, and a stain is no object. So the last
        guess goes only by the visual word that tells the examples from the other pictures.
        """
        if named:
            yield named
        tokens = [each.tokens for each in examples]
        if self.model.config.tile and (evidence := self._by_word(tag, tokens)):
            yield list(map(Tokens.guess, tokens, evidence, strict=True))
        typical = np.mean([each.points.mean(axis=0) for each in tokens], axis=0)
        plane = self.space.precision @ (typical - self.space.mean)
        yield [each.guess(each.points @ plane) for each in tokens]
        if evidence := self._by_word(tag, tokens):
            yield list(map(stretched, map(Tokens.smoothed, tokens, evidence, strict=True)))

    def _confusion(self, tag: int, examples: list[_Example], plane: Floats) -> float:
        """Return how often a picture without the tag has a better token than an example has."""
        others = self.space.peaks(plane)[self.model.labels[self.space.rows, tag] != YES]
        own = np.array([(each.tokens.points @ plane).max() for each in examples])
        return float((others >= own[:, None]).mean()) if len(others) else 0.0

    def _fit(self, examples: list[_Example], first: list[Floats]) -> tuple[Floats, list[Floats]]:
        """Return the plane, and the examples' maps by it."""
        guesses, drawn = first, [self._inside_less_outside(e) for e in examples if e.boxes]
        for _ in range(_ROUNDS):
            contrast = np.subtract(
                *np.mean(list(map(_object_and_ground, examples, guesses, strict=True)), axis=0)
            )
            plane = self.space.precision @ (
                contrast + np.mean(drawn, axis=0) if drawn else contrast
            )
            maps = [self._map(each.tokens, plane) for each in examples]
            guesses = [stretched(new + old) for new, old in zip(maps, first, strict=True)]
        return plane, maps

    def _examples(self, tag: int) -> list[_Example]:
        whitening = self.space.centre, self.space.projection
        return [
            _Example(Tokens(Patches.of(views[PATCHES]), *whitening), views.get(REGIONS), boxes)
            for views, boxes in self.pictures.of_tag(tag)
        ]

    def _by_name(self, tag: int, examples: list[_Example]) -> list[Floats]:
        """Return each example's map by the tag's name, or none if that does not describe them."""
        regions = [each.regions for each in examples if each.regions is not None]
        if self.model.names is None or len(regions) < len(examples):
            return []
        name = replace(self.model.names, directions=self.model.names.directions[[tag]])
        margins = name.margins(regions)
        if np.median(name.from_margins(margins)) < _FITTING_SCORE:
            return []
        return [each.tokens.by_name(m[:, 0]) for each, m in zip(examples, margins, strict=True)]

    def _by_word(self, tag: int, tokens: list[Tokens]) -> list[Floats]:
        """Return each token's likeness to the word whose best match says most about the tag."""
        model, views = self.model, self.model.config.views
        has = model.labels[model.support, tag] == YES
        names = [
            name
            for pooling in ("peaks", "best")
            for name in model.support_rows
            if (views[name].source, views[name].pooling, views[name].cells)
            == ("network", pooling, (1, 1))
        ]
        if not (names and has.any() and not has.all()):
            return []
        words = model.vocabularies[str(views[names[0]].vocabulary)]
        matches = model.support_rows[names[0]].astype(np.float32)
        gap = matches[has].mean(axis=0) - matches[~has].mean(axis=0)
        word = words.directions[:, (gap * abs(gap) / (matches.std(axis=0) + 1e-3)).argmax()]
        raw = (each.patches.tokens.astype(np.float32) for each in tokens)
        return [Encoding(each, words).points @ word for each in raw]

    def _map(self, tokens: Tokens, plane: Floats) -> Floats:
        return above_zero(tokens.smoothed((tokens.points - self.space.mean) @ plane))

    def _inside_less_outside(self, example: _Example) -> Floats:
        """A difficult box counts as neither."""
        patches, points = example.tokens.patches, example.tokens.points
        covers = np.array([box.cover(*patches.grid.shape) for box in example.boxes])
        clear = covers[[not box.difficult for box in example.boxes]]
        inside, taken = (patches.per_token(each.max(axis=0)) for each in (clear, covers))
        fullest = inside.max() + 1e-9  # a box may be smaller than a token
        near, far = (inside / fullest) ** 2, (1 - taken / fullest).clip(min=0) ** 2
        outside = (far @ points + self.space.mean) / (far.sum() + 1)  # also if nothing is outside
        return np.asarray(near @ points / (near.sum() + 1e-9) - outside)

    def _is_a_place(self, examples: list[_Example], maps: list[Floats]) -> bool:
        """Tell whether the maps leave out most of the edge, and all that the examples share.

        Only pairs of different examples count, as each has much in common with itself.
        """
        if len(examples) < _FEW:
            return True
        pairs = zip(examples, maps, strict=True)
        edge = np.mean([np.average(m >= THRESHOLD, weights=e.tokens.on_border) for e, m in pairs])
        common = []
        both = np.array(list(map(_object_and_ground, examples, maps, strict=True)))
        for part in both.swapaxes(0, 1):
            products = (part - self.space.mean) @ self.space.precision @ (part - self.space.mean).T
            common.append(products.sum() - products.trace())
        return bool(edge <= _MOST_OF_EDGE and common[1] <= _MOST_IN_GROUND * common[0])


def _object_and_ground(example: _Example, guess: Floats) -> list[Floats]:
    """Return the mean token of each."""
    parts = guess >= _OBJECT * guess.max(), guess <= max(_GROUND, float(guess.min()))
    return [example.tokens.points[part].mean(axis=0) for part in parts]


def _best_threshold(examples: list[_Example], maps: list[Floats], usual: float) -> float:
    """Return the one whose boxes overlap people's most, with a pull toward the `usual`."""
    pairs = [
        (m[e.tokens.patches.grid], np.array([b.edges for b in e.boxes]))
        for e, m in zip(examples, maps, strict=True)
        if e.boxes
    ][:_BOXED]
    best = [overlaps(Hills(grid).best_boxes(), true).max(axis=1) for grid, true in pairs]
    return float(THRESHOLDS[np.argmax(np.mean(best, axis=0) - _PULL * (THRESHOLDS - usual) ** 2)])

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

from mklkernels.arrays import Floats, unit_rows
from mklvision.base.settings import REGIONS, VocabularySettings
from mklvision.labels.answers import YES
from mklvision.labels.boxes import Box, overlaps
from mklvision.learning.map_examples import MapExamples
from mklvision.model.maps import THRESHOLD, Locator, Tokens, above_zero, stretched
from mklvision.model.model import Model
from mklvision.model.objects import find_objects
from mklvision.views.patches import PATCHES, Patches
from mklvision.views.vocabulary import Encoding, whitened

_WHITENING = VocabularySettings(source="network", words=2, whitening=0.4)
_RIDGE = 1.2  # times the tokens' mean variance
_ROUNDS, _OBJECT, _GROUND = 2, 0.7, 0.3
_NAME_EXAMPLES = 3  # a name counts as much as this many
_FITTING_SCORE = 2  # the least median score of a name that describes the examples
# A tag has no place if its ground shows it nearly as well, or its maps cover much of the edge.
_MOST_IN_GROUND, _MOST_OF_EDGE = 0.6, 0.33
_FEW = 5  # fewer examples cannot show that
_THRESHOLDS, _PULL = np.arange(0.25, 0.86, 0.05), 0.5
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
class TokenSpace:
    """The whitening of the tokens, and their mean and spread after it."""

    centre: Floats
    projection: Floats
    mean: Floats
    precision: Floats
    """The inverse of the covariance, with a ridge."""

    @classmethod
    def of(cls, examples: MapExamples, earlier: Locator | None) -> "TokenSpace | None":
        """An `earlier` whitening stays, as the planes that are kept need it."""
        if not (sample := examples.sample()):
            return None
        raw = np.concatenate([Patches.of(v[PATCHES]).tokens for v in sample], dtype=np.float32)
        if earlier is not None and len(earlier.projection):
            centre, projection = earlier.centre, earlier.projection
            points = unit_rows((raw - centre) @ projection)
        else:
            centre, projection, points = whitened(raw, _WHITENING)
        covariance = np.cov(points.T, dtype=np.float32)
        covariance += (_RIDGE * covariance.diagonal().mean() + 1e-9) * np.eye(len(covariance))
        return cls(centre, projection, points.mean(axis=0), np.linalg.inv(covariance))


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
        named, least = self._by_name(tag, examples), np.inf
        for guesses in self._first_guesses(tag, examples, named):
            fitted = self._fit(examples, guesses)
            if (in_ground := self._in_ground(examples, fitted[1])) < least:
                least, (plane, maps) = in_ground, fitted
            if least <= _MOST_IN_GROUND:
                break

        share = _NAME_EXAMPLES / (_NAME_EXAMPLES + len(examples)) if named else 0.0
        threshold, placed = Locator.threshold_for(share), not named or self.by_names.placed[tag]
        if any(each.boxes for each in examples):
            maps = [(1 - share) * a + share * b for a, b in zip(maps, named or maps, strict=True)]
            threshold, placed = _best_threshold(examples, maps, threshold), True
        elif len(examples) >= _FEW:
            edges = [
                np.average(m >= THRESHOLD, weights=e.tokens.on_border)
                for e, m in zip(examples, maps, strict=True)
            ]
            placed &= least <= _MOST_IN_GROUND and np.mean(edges) <= _MOST_OF_EDGE
        return TagMap(plane, share, threshold, bool(placed), len(examples))

    def _first_guesses(
        self, tag: int, examples: list[_Example], named: list[Floats]
    ) -> Iterator[list[Floats]]:
        """Yield the likeliest first. The last is for things that are no object, such as a stain."""
        if named:
            yield named
        pairs = list(zip(examples, self._evidence(tag, examples), strict=True))
        yield [each.tokens.guess(evidence) for each, evidence in pairs]
        yield [stretched(each.tokens.smoothed(evidence)) for each, evidence in pairs]

    def _fit(self, examples: list[_Example], first: list[Floats]) -> tuple[Floats, list[Floats]]:
        """Return the plane, and the examples' maps by it."""
        guesses, drawn = first, [self._inside_less_outside(e) for e in examples if e.boxes]
        for _ in range(_ROUNDS):
            contrast = np.subtract(
                *np.mean(list(map(_object_and_ground, examples, guesses)), axis=0)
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

    def _evidence(self, tag: int, examples: list[_Example]) -> list[Floats]:
        """Return a first score for each token, where no name gives one.

        A small thing is lost in its picture's mean token, so the word that peaks for it is taken.
        """
        model = self.model
        for name, rows in model.support_rows.items():
            view, has = model.config.views[name], model.labels[model.support, tag] == YES
            if (view.source, view.pooling, view.cells) == (
                "network",
                "peaks",
                (1, 1),
            ) and 0 < has.mean() < 1:
                words, peaks = model.vocabularies[str(view.vocabulary)], rows.astype(np.float32)
                gain = (peaks[has].mean(axis=0) - peaks[~has].mean(axis=0)) / (
                    peaks.std(axis=0) + 1e-3
                )
                word = words.directions[:, gain.argmax()]
                return [
                    Encoding(e.tokens.patches.tokens.astype(np.float32), words).points @ word
                    for e in examples
                ]
        typical = np.mean([each.tokens.points.mean(axis=0) for each in examples], axis=0)
        plane = self.space.precision @ (typical - self.space.mean)
        return [each.tokens.points @ plane for each in examples]

    def _map(self, tokens: Tokens, plane: Floats) -> Floats:
        return above_zero(tokens.smoothed((tokens.points - self.space.mean) @ plane))

    def _inside_less_outside(self, example: _Example) -> Floats:
        patches, points = example.tokens.patches, example.tokens.points
        cover = np.max([box.cover(*patches.grid.shape) for box in example.boxes], axis=0)
        inside = stretched(np.append(patches.per_token(cover), 0))[:-1]
        near, far = (
            inside**2,
            (1 - inside) ** 2,
        )  # the mean token stands in where nothing is outside
        return np.asarray(
            near @ points / (near.sum() + 1e-9) - (far @ points + self.space.mean) / (far.sum() + 1)
        )

    def _in_ground(self, examples: list[_Example], maps: list[Floats]) -> float:
        """Return how much the examples' grounds have in common, as a share of their objects'.

        Only pairs of different examples count, as each has much in common with itself.
        """
        if len(examples) < _FEW:
            return 0.0
        common = []
        for part in np.array(list(map(_object_and_ground, examples, maps))).swapaxes(0, 1):
            products = (part - self.space.mean) @ self.space.precision @ (part - self.space.mean).T
            common.append(products.sum() - products.trace())
        return float(common[1] / max(common[0], 1e-9))


def _object_and_ground(example: _Example, guess: Floats) -> list[Floats]:
    """Return the mean token of each."""
    parts = guess >= _OBJECT * guess.max(), guess <= max(_GROUND, guess.min())
    return [example.tokens.points[part].mean(axis=0) for part in parts]


def _best_threshold(examples: list[_Example], maps: list[Floats], usual: float) -> float:
    """Return the one whose boxes overlap people's most, with a pull toward the `usual`."""
    pairs = [
        (m[e.tokens.patches.grid], np.array([b.edges for b in e.boxes]))
        for e, m in zip(examples, maps, strict=True)
        if e.boxes
    ][:_BOXED]
    overlap = [
        np.mean([overlaps(find_objects(grid, each)[0].edges, true).max() for grid, true in pairs])
        for each in _THRESHOLDS
    ]
    return float(_THRESHOLDS[np.argmax(overlap - _PULL * (_THRESHOLDS - usual) ** 2)])

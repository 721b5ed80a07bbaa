"""Probabilities for tags whose labelled pictures do not stand for the collection.

A few examples cannot show how often other things will be taken for a tag. So each kind of evidence
starts from the logistic model that it followed, over many tags, in a collection of everyday photos
(`benchmarks/priors.py` fits them). People's answers then move it. Functions return the factors of
MKL's score, the name's, the likeness and 1, with the tag as their last axis.
"""

from typing import NamedTuple

import numpy as np

from mklkernels.arrays import Bools, Floats
from mklvision.labels.answers import NO, YES
from mklvision.learning.lesson import Lesson
from mklvision.learning.naming import Names
from mklvision.model.calibration import fit_logistic
from mklvision.model.cues import CONSTANT, MKL, NAME
from mklvision.model.parameters import MARGINAL_ERRORS

# With examples alone or a name alone, tags differ more in how far they can be trusted. These
# margins, in logits, bring their yeses to a precision of about 0.95 on the fitted collection.
_NAMELESS_MARGIN, _NAME_MARGIN = 1.0, 0.35
_USUAL_GOAL, _SURE = 0.95, 0.98  # the second is the precision of the yeses from 0.8 up
# How far answers may move the logit's scale, the factors of MKL and the name, and the offset.
# A name that fits halves that, as its prior holds better from tag to tag.
_SPREADS = np.array([0.2, 2.0, 0.15, 1.5])


class Levels(NamedTuple):
    """Where each tag's held-out MKL scores lie."""

    middle: Floats
    """Of the collection's, as is `spread`."""
    spread: Floats
    typical: Floats
    """The examples' median."""
    gap: Floats
    """The log ratio of the collection's pictures that are near the examples to those halfway."""


def from_names(names: Names, bias: Floats) -> Floats:
    """For tags with no example, or too few to hold any out. `bias` is that of MKL's score.

    Only the name's factor and offset are fitted. What one or two examples add is set by hand.
    """
    offset = -5.48 - _NAME_MARGIN - 0.3 * np.maximum(names.typical - 7.2, -1.5)
    mkl = np.full(len(bias), 3.5)
    named = np.array([mkl, 1.26 + 0 * mkl, 0 * mkl, offset - mkl * bias])
    return _by_fit(names.fit, named, np.array([mkl, 0 * mkl, 0 * mkl, -3 - mkl * bias]))


def from_examples(names: Names, likeness: Floats) -> Floats:
    """For examples and no collection. `likeness` is the examples' median, each held out."""
    one = np.ones(len(likeness))
    named = [0.46 * one, 1.17 * one, 9.64 * one, -0.59 - 0.52 * names.typical - 13.83 * likeness]
    nameless = [2.48 * one, 0 * one, 24.63 * one, -2.98 - _NAMELESS_MARGIN - 12.76 * likeness]
    return _by_fit(names.fit, np.array(named), np.array(nameless))


def from_collection(names: Names, levels: Levels) -> Floats:
    """For examples that were learned against a collection."""
    middle, spread, typical, gap = levels
    zero, lead = 0 * middle, (typical - middle) / spread
    offset = -0.51 - 0.47 * names.typical - 0.35 * lead - 0.28 * middle / spread
    named = [0.28 / spread, 1.06 + zero, zero, offset]
    offset = -1.64 - _NAMELESS_MARGIN - 0.41 * lead + 1.19 * gap - 0.76 * middle / spread
    return _by_fit(names.fit, np.array(named), np.array([0.76 / spread, zero, zero, offset]))


def calibrating(lesson: Lesson, least: int) -> Bools:
    """Return the answers that a tag's probabilities are fitted to.

    Where the examples are answers too, as in the app, they were picked for being yeses. They count
    only once there are `least` noes beside them.
    """
    balanced = (lesson.answers & (lesson.labels == NO)).sum(axis=0) >= least
    apart = lesson.examples.any(axis=0) & ~(lesson.examples & lesson.answers).any(axis=0)
    return np.asarray(lesson.answers & (balanced | apart))


def leeway(probabilities: Floats, lesson: Lesson, answers: Bools) -> Floats:
    """Return how many times as often as the goal allows a tag's least sure yes may be wrong.

    That grows as `answers` bear the probabilities out, if the sure yeses can make up for it. An
    example with a held-out probability of p stands for 1 / p pictures with that probability.
    """
    most = np.full(len(lesson.tags), float(MARGINAL_ERRORS))
    for t in np.flatnonzero(answers.any(axis=0)):
        # A dozen sure ones keep a single example from deciding it.
        own = np.append(probabilities[lesson.examples[:, t], t], np.full(12, _SURE))
        for threshold in (0.7, 0.6, 0.5):
            yeses = np.where(own >= 0.8, np.maximum(own, _SURE), own)[own >= threshold]
            if 1 / np.mean(1 / yeses) >= _USUAL_GOAL:
                most[t] = (1 - threshold) / (1 - _USUAL_GOAL)
    n = answers.sum(axis=0)
    return np.asarray((n * most + MARGINAL_ERRORS) / (n + 1))


def updated(mix: Floats, terms: Floats, lesson: Lesson, names: Names, answers: Bools) -> Floats:
    """Return `mix` as `answers` correct it. `terms` are held out, shape (4, n_pictures, n_tags)."""
    mix = mix.copy()
    for t in np.flatnonzero(answers.any(axis=0)):
        rows = answers[:, t]
        X = terms[:, rows, t].T
        changes = np.column_stack([mix[:, t], np.eye(4)[:, [MKL, NAME, CONSTANT]]])
        # Centred on the answers, so that only the last change moves them all.
        changes[CONSTANT, :3] -= (X @ changes[:, :3]).mean(axis=0)
        spreads = _SPREADS * [1, mix[MKL, t] != 0, names.fit[t], 1] * (1 - names.fit[t] / 2)
        yes = lesson.labels[rows, t] == YES
        mix[:, t] += changes @ fit_logistic(X @ changes, yes, np.zeros(4), spreads, X @ mix[:, t])
    mix[:CONSTANT] = np.maximum(mix[:CONSTANT], 0)
    return mix


def _by_fit(fit: Floats, named: Floats, nameless: Floats) -> Floats:
    return np.asarray(fit * named + (1 - fit) * nameless)

"""The learner's quick mode: one tag at a time, on the short features of a `FeatureSpace`.

A tag is learned anew only when its own labels change. Together, the tags are a `Model`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from mklkernels import Features
from mklkernels.arrays import Floats, Ints
from mklvision.labels.answers import UNKNOWN
from mklvision.labels.dataset import Dataset, Labels
from mklvision.learning.duplicates import find_groups
from mklvision.learning.learner import learn_tags
from mklvision.learning.lesson import Lesson
from mklvision.learning.training import assemble
from mklvision.model.cues import Cues
from mklvision.model.model import Model
from mklvision.model.names import NameScorer
from mklvision.model.parameters import Learned
from mklvision.views.vocabulary import Vocabulary
from mklvision.workspace.space import FeatureSpace

_COLLECTION = 200  # unlabelled pictures that stand for all; the first come in no order
_MOST_FOR_KERNELS = 1200


@dataclass(frozen=True)
class TagClassifier:
    views: list[str]
    rows: Ints
    """The pictures that it learned from, with their `labels` and their factors `beta`."""
    labels: Labels
    beta: Floats
    learned: Learned
    plane: Floats
    """A picture's MKL score is its features times this, plus the bias."""

    @classmethod
    def fit(cls, tag: str, space: FeatureSpace, labels: Labels, names: Floats) -> Self:
        """Learn from a label and a name's score for each picture of the space."""
        rest = np.flatnonzero(labels == UNKNOWN)[:_COLLECTION]
        rows: Ints = np.concatenate([np.flatnonzero(labels), rest])
        X, cues = space.X[rows], Cues(names[rows], space.summaries(rows))
        Ks: Floats | Features = Features.from_matrix(X, space.mapping.widths)
        if len(rows) <= _MOST_FOR_KERNELS:
            Ks = np.array([part @ part.T for part in map(np.ascontiguousarray, space.by_view(X))])
        lesson = _lesson(space, rows, _answers([tag], labels[rows, None]))
        learned, (beta,) = learn_tags(Ks, lesson, cues, space.config.training)
        plane = (beta.astype(np.float32) @ X) * space.spread(learned.weights[:, 0])
        return cls(space.views, rows, labels[rows], beta, learned, plane)

    @property
    def weights(self) -> Floats:
        return self.learned.weights[:, 0]

    def scores(self, features: Floats, names: Floats) -> Floats:
        """Return the logits of pictures, given their features and the column of their names."""
        mkl = (features @ self.plane)[:, None] + self.learned.bias
        return self.learned.scores(mkl, names if names.shape[1] else 0.0, 0.0)[:, 0]

    @cached_property
    def shares(self) -> dict[str, float]:
        """Each view's share of the kernel."""
        return dict(zip(self.views, (self.weights / self.weights.sum()).tolist(), strict=True))


def as_model(
    classifiers: Mapping[str, TagClassifier],
    space: FeatureSpace,
    vocabularies: dict[str, Vocabulary],
    names: NameScorer | None,
) -> Model:
    """Return the model that scores every picture as these classifiers do."""
    parts, landmarks = list(classifiers.values()), np.arange(len(space.basis.digests))
    rows = np.unique(np.concatenate([landmarks, *(part.rows for part in parts)]))
    labels, beta = np.zeros((len(rows), len(parts)), np.int8), np.zeros((len(parts), len(rows)))
    learned = Learned.plain(parts[0].learned.setting, len(space.views), *labels.shape)
    for t, part in enumerate(parts):
        own, held_out = np.searchsorted(rows, part.rows), np.zeros((len(rows), 1), np.float32)
        labels[own, t], beta[t, own], held_out[own] = part.labels, part.beta, part.learned.held_out
        learned = learned.with_tags([t], replace(part.learned, held_out=held_out))
    features = Features.from_matrix(space.X[rows], space.mapping.widths)
    dataset, digests = _answers(list(classifiers), labels), [space.digests[row] for row in rows]
    return assemble(
        space.config, dataset, digests, _lesson(space, rows, dataset), vocabularies, space.basis,
        names, learned, space.mapping.coefficients(features, beta), detect_novelty=False,
    )  # fmt: skip


def column_of(space: FeatureSpace, labels: Mapping[str, int]) -> Labels:
    """Return one tag's labels in the order of the space."""
    column = np.zeros(len(space), np.int8)
    for digest, label in labels.items():
        if digest in space.rows:
            column[space.rows[digest]] = label
    return column


def _answers(tags: Sequence[str], labels: Labels) -> Dataset:
    everything = np.ones(len(labels), bool)
    return Dataset(
        [Path()] * len(labels), tags, labels, examples=0 * labels, answers_only=everything
    )


def _lesson(space: FeatureSpace, rows: Ints, dataset: Dataset) -> Lesson:
    groups = find_groups(space.fingerprints(rows), dataset.labels, None)
    return Lesson.of(dataset, groups, space.config.training.min_examples, with_collection=True)

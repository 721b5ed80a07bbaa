"""A trained model, and how it turns views into scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklvision.config import Config
from mklvision.datasets.dataset import Labels
from mklvision.tagger.calibration import sigmoid
from mklvision.tagger.kernels import ViewKernel
from mklvision.tagger.learning import Learned
from mklvision.views.vocabulary import Vocabulary

BATCH = 32


@dataclass(frozen=True)
class Model:
    config: Config
    tags: list[str]
    vocabularies: dict[str, Vocabulary]
    kernels: dict[str, ViewKernel]
    """By view, in the order of `learned.weights`."""
    learned: Learned
    digests: list[str]
    """The hash of each training picture."""
    labels: Labels
    """What people said about the training pictures; nothing presumed."""
    complete: bool
    support_rows: dict[str, Floats]
    """For each view with a non-linear kernel, the float16 views of the `support` pictures."""
    planes: dict[str, Floats]
    """For each view with a linear kernel, its whole part of the score, shape (n_columns, n_tags)."""

    @cached_property
    def support(self) -> Ints:
        """The training pictures that some tag's scores depend on."""
        return np.flatnonzero(self.learned.coef.any(axis=1))

    def scores(self, views: Sequence[dict[str, Floats]]) -> Floats:
        """Return the scores of up to BATCH pictures, shape (n_pictures, n_tags).

        Matrix products round by their shape. So every batch is padded to one size, and a picture
        gets the same bits whatever is scored with it.
        """
        scores = np.tile(self.learned.bias, (BATCH, 1))
        coef = self.learned.coef[self.support]
        for (name, view), weights in zip(self.kernels.items(), self.learned.weights, strict=True):
            rows = view.rows([views[min(i, len(views) - 1)][name] for i in range(BATCH)])
            if name in self.planes:
                scores += rows.astype(np.float64) @ self.planes[name]
            else:
                scores += view.kernel(self._support_rows[name], rows).T @ coef * weights
        return scores[: len(views)]

    def probabilities(self, scores: Floats) -> Floats:
        slopes, offsets = self.learned.sigmoids
        return sigmoid(scores * slopes + offsets)

    @cached_property
    def _support_rows(self) -> dict[str, Floats]:
        return {name: self.kernels[name].rows(views) for name, views in self.support_rows.items()}

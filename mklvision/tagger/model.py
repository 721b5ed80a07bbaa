"""A trained model, and how it turns views into scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mklkernels.arrays import Floats, Ints
from mklkernels.functions.euclidean import FEW_ROWS, products
from mklvision.config import Config
from mklvision.datasets.dataset import Labels
from mklvision.tagger.calibration import sigmoid
from mklvision.tagger.kernels import ViewKernel
from mklvision.tagger.learning import Learned
from mklvision.views.vocabulary import Vocabulary

BATCH = FEW_ROWS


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
    support: Ints
    """The training pictures that scores are computed from: support vectors, or landmarks."""
    coef: Floats
    """Their factors, shape (n_views, n_tags, n_support); the first is 1 if the views share them."""
    support_rows: dict[str, Floats]
    """For each view with a non-linear kernel, the float16 views of the `support` pictures."""
    planes: dict[str, Floats]
    """For each view with a linear kernel, its part of the score, shape (n_tags, n_columns)."""

    def scores(self, views: Sequence[dict[str, Floats]]) -> Floats:
        """Return the scores of pictures, shape (n_pictures, n_tags).

        In batches of up to BATCH, a picture gets the same bits whatever is scored with it.
        """
        scores = np.tile(self.learned.bias, (len(views), 1))
        coefs = np.broadcast_to(self.coef, (len(self.kernels), *self.coef.shape[1:]))
        for (name, view), weights, coef in zip(
            self.kernels.items(), self.learned.weights, coefs, strict=True
        ):
            rows = view.rows([picture[name] for picture in views])
            if name in self.planes:
                scores += products(self.planes[name], rows).T
            else:
                K = view.kernel(self._support_rows[name], rows)
                scores += products(coef, K.T.astype(np.float64, order="C")).T * weights
        return scores

    def probabilities(self, scores: Floats) -> Floats:
        slopes, offsets = self.learned.sigmoids
        return sigmoid(scores * slopes + offsets)

    @cached_property
    def _support_rows(self) -> dict[str, Floats]:
        return {name: self.kernels[name].rows(views) for name, views in self.support_rows.items()}

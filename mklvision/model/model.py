"""A trained model, and how it turns views into scores."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mklkernels.arrays import Bools, Floats, Ints
from mklkernels.functions.euclidean import FEW_ROWS, products
from mklkernels.parallel import on_all_cores, one_blas_thread
from mklvision.base.cache import key_of
from mklvision.base.device import CPU
from mklvision.base.settings import REGIONS, Config
from mklvision.labels.answers import NO, UNKNOWN
from mklvision.labels.boxes import Box
from mklvision.labels.dataset import Labels, by_tag
from mklvision.labels.hierarchy import lineage, raise_parents
from mklvision.model.anomaly import AnomalyDetector, AnomalyLocator
from mklvision.model.calibration import beliefs, sigmoid
from mklvision.model.cues import LIKENESS, MKL, NAME, Cues, summary_view
from mklvision.model.decisions import REVIEW, DecisionPolicy
from mklvision.model.exclusion import doubtful
from mklvision.model.gpu_kernels import DISTANCES, gpu_kernel
from mklvision.model.kernels import ViewKernel
from mklvision.model.maps import Locator
from mklvision.model.names import NameScorer
from mklvision.model.novelty import NoveltyDetector
from mklvision.model.parameters import Basis, Learned, SpotCheck
from mklvision.views.arrays import Array, beside, library, on_device, on_host
from mklvision.views.patches import PATCH_VIEW
from mklvision.views.vocabulary import Vocabulary

BATCH = FEW_ROWS

_ANCHORS = 256
_NO_WEIGHT = 1e-4  # the solver leaves a weight that should be zero at about this share, or less
# How far each term of a score rises from a usual no to a usual yes.
_SPANS = np.array([1.5, 8, 0.2])


class Outputs(NamedTuple):
    """Arrays with a row for each picture."""

    scores: Floats
    unfamiliar: Bools
    too_far: Bools
    """By tag: too unlike its examples for a yes."""
    sketches: Floats
    """The learned kernel between the picture and the model's `anchors`."""

    @classmethod
    def joined(cls, parts: Iterable[Outputs]) -> Outputs:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Sequence[int] | Ints) -> Outputs:
        return Outputs._make(np.take(array, rows, axis=0) for array in self)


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
    presumed: Bools
    """The unknown labels that training took as a no."""
    selective: Bools
    """The labels that probabilities and thresholds were not fitted to. See `Answer.selective`."""
    examples: Labels | None
    """`labels` as they would be without people's answers; None before format version 3."""
    answers_only: Bools
    """The training pictures that are there only for answers."""
    complete: bool
    ignored_tags: list[str]
    """The tags of the training data that were left out on purpose."""
    support: Ints
    """The training pictures that scores are computed from: support vectors, or landmarks."""
    coef: Floats
    """Their factors, shape (n_views, n_tags, n_support); the first is 1 if the views share them."""
    support_rows: dict[str, Floats]
    """For each view with a non-linear kernel, the float16 views of the `support` pictures."""
    planes: dict[str, Floats]
    """For each view with a linear kernel, its part of the score, shape (n_tags, n_columns)."""
    groups: Ints
    """A number for each training picture, which near-duplicates and named groups share."""
    novelty: NoveltyDetector
    too_far: Bools
    """By training picture and tag: whether `novelty` would forbid it a yes if it were new."""
    is_sample: bool
    """Whether the labelled pictures stand for those to be tagged, and so can show a precision."""
    names: NameScorer | None
    """None if no tag's name counts."""
    checks: dict[str, SpotCheck] = field(default_factory=dict)
    """By tag. No picture under a check's threshold gets a yes."""
    locator: Locator | None = None
    """None if the model cannot show where its tags are."""
    boxes: dict[str, Sequence[Box]] = field(default_factory=dict)
    """People's boxes on the training pictures, by hash, for the next training."""

    @property
    def detector(self) -> AnomalyDetector | None:
        """What scores the pictures, in the place of `kernels`, if it learned from good ones."""
        return self.locator.detector if isinstance(self.locator, AnomalyLocator) else None

    @cached_property
    def used_views(self) -> list[str]:
        """The views with a kernel that any tag gives weight to."""
        return used_views(list(self.kernels), self.learned.weights)

    @cached_property
    def needed_views(self) -> list[str]:
        """All views that it takes to score a picture. No other is computed."""
        if isinstance(self.locator, AnomalyLocator):
            return self.locator.views
        more = self._summary, REGIONS if self.names else None
        return list(dict.fromkeys([*self.used_views, *filter(None, more)]))

    @cached_property
    def needed_config(self) -> Config:
        """The settings with only `needed_views`, and so only the networks that those take."""
        config = self.config.with_views(self.needed_views)
        views = PATCH_VIEW if self.detector else config.views
        return config.model_copy(update={"views": views, "names": self.names is not None})

    @cached_property
    def locating_config(self) -> Config:
        """`needed_config`, with the network that the maps take."""
        patches = PATCH_VIEW if self.locator else {}
        return self.needed_config.model_copy(update={"views": self.needed_config.views | patches})

    @cached_property
    def _summary(self) -> str | None:
        return summary_view(self.config) if self.learned.mix[LIKENESS].any() else None

    @cached_property
    def labelled(self) -> set[str]:
        """The training pictures' hashes, without those that only stood for the collection."""
        taught = self.labels.any(axis=1) | ~self.answers_only
        return {digest for digest, own in zip(self.digests, taught, strict=True) if own}

    @cached_property
    def rows(self) -> dict[str, int]:
        """Each training picture's row, by its hash."""
        return {digest: row for row, digest in enumerate(self.digests)}

    def labels_of(self, digests: Iterable[str]) -> tuple[dict[str, int], dict[str, int]] | None:
        """Return a training picture's `examples` and `copies` for `resolve`, by any hash of it."""
        if (row := next((self.rows[d] for d in digests if d in self.labelled), None)) is None:
            return None
        labels = self.labels[row]
        examples = np.zeros_like(labels) if self.examples is None else self.examples[row]
        return by_tag(self.tags, examples), by_tag(self.tags, labels * (labels != examples))

    def apply(self, views: Sequence[dict[str, Floats]], device: str = CPU) -> Outputs:
        """Return what the model makes of pictures.

        On the processor, in batches of up to BATCH, a picture gets the same bits whatever is scored
        with it.
        """
        scores = np.tile(self.learned.bias, (len(views), 1))
        if (detector := self.detector) and views:
            peaks = np.array(list(on_all_cores(detector.peaks, views)))
            scores += detector.scores(peaks)[:, None]
        near, sketches = (
            on_device(np.zeros((len(views), len(columns)), np.float32), device)
            for columns in (self.support, self.anchors)
        )
        for name in self.used_views if views else ():
            m, K = list(self.kernels).index(name), self.compare(name, views, device)
            if name in self.planes:
                scores += on_host(K)
                continue
            scores += _weighted_sums(K, self.coef[m % len(self.coef)]) * self.learned.weights[m]
            sketches += self.shares[name] * K[:, self.anchors]
            if name in self.novelty.views:
                near += K / len(self.novelty.views)
        if views:
            with one_blas_thread() if self.names and device == CPU else nullcontext():
                names, summaries = Cues.of(views, self.names, self._summary, device)
            prototypes = np.ascontiguousarray(self.learned.prototypes.T)
            likeness = products(prototypes, summaries).T if self._summary else 0.0
            scores = self.learned.scores(scores, names if self.names else 0.0, likeness)
        novelty = self.novelty.detect(on_host(near), self.labels[self.support], scores)
        return Outputs(scores, *novelty, on_host(sketches))

    def compare(self, name: str, views: Sequence[dict[str, Floats]], device: str = CPU) -> Array:
        """Return one view's kernel with the support pictures; if it is linear, its scores."""
        view, kind = self.kernels[name], self.config.views[name].kernel
        rows = view.rows([picture[name] for picture in views])
        if name in self.planes:
            return products(self.planes[name], rows).T
        place = device if kind in DISTANCES else CPU
        if (name, place) not in self._support_rows:
            with one_blas_thread():  # the number of threads would show in the last bits
                self._support_rows[name, place] = on_device(
                    view.rows(self.support_rows[name]), place
                )
        support = self._support_rows[name, place]
        if place == CPU:
            return on_device(view.kernel(support, rows).T, device)
        return gpu_kernel(kind, view.kernel, on_device(rows, device), support)

    def probabilities(self, scores: Floats) -> Floats:
        slopes, offsets = self.learned.sigmoids
        return raise_parents(sigmoid(scores * slopes + offsets), self.tags)

    def probability_of(self, tag: int, scores: Floats) -> Floats:
        """Return one column of `probabilities`, without computing those of unrelated tags."""
        own = [tag, *(child for child, parent in lineage(self.tags) if parent == tag)]
        slopes, offsets = self.learned.sigmoids[:, own]
        logits = raise_parents(scores[:, own] * slopes + offsets, [self.tags[t] for t in own])
        return sigmoid(logits[:, 0])

    @property
    def training_labels(self) -> Labels:
        """`labels`, with the noes that were presumed."""
        return np.where(self.presumed, np.int8(NO), self.labels)

    @property
    def calibration_labels(self) -> Labels:
        """Those `training_labels` that are a fair sample, and so can show how good the model is."""
        return np.where(self.selective, np.int8(UNKNOWN), self.training_labels)

    @cached_property
    def truth(self) -> Floats:
        """The chance that each training picture has each tag: 1 or 0 unless its no is presumed."""
        labels, learned = self.training_labels, self.learned
        open_cases = doubtful(labels, self.presumed, learned.exclusive)
        return beliefs(self.probabilities(learned.held_out), labels, open_cases, learned.coverage)

    @cached_property
    def policy(self) -> DecisionPolicy:
        held_out = self.probabilities(self.learned.held_out)
        answers = (self.labels != UNKNOWN) & ~self.selective & self.answers_only[:, None]
        reviewed = answers.sum(axis=0) >= self.config.training.min_examples
        policy = DecisionPolicy.fit(
            self.config.decisions, self.tags, held_out, self.calibration_labels, self.truth,
            self.learned.exclusive, self.learned.coverage, reviewed, self.learned.basis,
            self.learned.leeway,
        )  # fmt: skip
        checked = [self.checks[tag].threshold if tag in self.checks else 0 for tag in self.tags]
        review = np.minimum(policy.review, policy.yes)
        return replace(policy, yes=np.maximum(policy.yes, checked), review=review)

    def decide(self, probabilities: Floats, too_far: Bools, unfamiliar: Bools) -> Labels:
        """Return the decisions. An unfamiliar picture is reviewed, if the model expects none."""
        decisions = self.policy.decide(probabilities, too_far)
        if (self.learned.basis == Basis.HELD_OUT).any():
            rows = np.flatnonzero(unfamiliar)
            decisions[rows, probabilities[rows].argmax(axis=1)] = REVIEW
        return decisions

    @property
    def view_weights(self) -> dict[str, dict[str, float]]:
        if self.detector:
            return {self.tags[0]: dict(sorted(self.detector.shares.items(), key=lambda p: -p[1]))}
        weights = self.learned.weights
        shares = (weights / weights.sum(axis=0)).T.tolist()
        return {
            tag: dict(
                sorted(zip(self.kernels, row, strict=True), key=lambda p: -p[1]) if used else ()
            )
            for tag, row, used in zip(self.tags, shares, self.learned.mix[MKL], strict=True)
        }

    @property
    def name_weights(self) -> dict[str, float]:
        """The name's share in each tag's score: 1 with no example, and 0 if it misleads."""
        spans = np.abs(self.learned.mix[:3]) * _SPANS[:, None]
        shares = spans[NAME] / np.maximum(spans.sum(axis=0), 1e-12)
        return dict(zip(self.tags, shares.tolist(), strict=True))

    @cached_property
    def shares(self) -> dict[str, float]:
        """Each view's mean share in the tags' kernels. They make the kernel that search uses."""
        shares = (self.learned.weights / self.learned.weights.sum(axis=0)).mean(axis=1)
        return dict(zip(self.kernels, shares.tolist(), strict=True))

    @cached_property
    def anchors(self) -> Ints:
        """The support pictures that a sketch compares with."""
        count = min(_ANCHORS, len(self.support))
        return np.arange(count) * len(self.support) // max(count, 1)

    @cached_property
    def fingerprint(self) -> str:
        """Differs between any two models that give other `Outputs`."""
        learned = self.learned
        parts = [self.coef, learned.weights, learned.bias, learned.mix, learned.ceiling]
        parts += [learned.prototypes, self.novelty.tag_thresholds, self.novelty.least_scores]
        parts += [self.names.directions] if self.names else []
        parts += self.detector.arrays().values() if self.detector else []
        digest = hashlib.sha256(b"".join(np.ascontiguousarray(part).tobytes() for part in parts))
        return key_of(digest.hexdigest(), float(self.novelty.threshold), self.tags)

    def __getstate__(self) -> dict[str, object]:
        return {each.name: getattr(self, each.name) for each in fields(self)}  # nothing cached

    @cached_property
    def _support_rows(self) -> dict[tuple[str, str], Array]:
        return {}  # by view and device, filled as they are used


def used_views(names: Sequence[str], weights: Floats) -> list[str]:
    shares = (weights / weights.sum(axis=0)).max(axis=1) if len(names) else ()
    return [name for name, share in zip(names, shares, strict=True) if share > _NO_WEIGHT]


def _weighted_sums(K: Array, coef: Floats) -> Floats:
    if library(K) is np:
        return products(coef, K.astype(np.float64, order="C")).T
    return on_host(K @ beside(K, coef).T)

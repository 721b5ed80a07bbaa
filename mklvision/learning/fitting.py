"""Learning every tag from kernels: settings by cross-validation, then weights and probabilities.

One choice of settings serves all tags. A tag alone has too few examples to choose them well.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mklkernels import Features
from mklkernels.arrays import Bools, Floats, Ints
from mklkernels.solvers.placing import placed
from mklvision.base.progress import Progress, silent
from mklvision.base.settings import TrainingSettings
from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.labels.dataset import Labels
from mklvision.learning.naming import MIDDLE, Names
from mklvision.learning.problem import Problem
from mklvision.model.calibration import calibrate, sigmoid
from mklvision.model.cues import CONSTANT, NAME
from mklvision.model.exclusion import doubtful, find_exclusive
from mklvision.model.parameters import Learned, Setting

_CHOOSING_SAMPLE = 3000  # pictures that settings are chosen on, when there are too many for kernels
_ENOUGH_TO_CHOOSE = 20  # examples of the median tag
_WELL_COVERED = 0.85  # from here, a tag's few missing labels are not searched for


def learn(
    Ks: Floats | Features,
    labels: Labels,
    settings: TrainingSettings,
    progress: Progress = silent,
    presumed: Bools | None = None,
    groups: Ints | None = None,
    tags: Sequence[str] | None = None,
    selective: Bools | None = None,
    names: Names | None = None,
    is_narrow: bool = False,
) -> tuple[Learned, Floats]:
    """Learn from `labels` of shape (n, n_tags), of which those marked `presumed` may be wrong.

    Each tag needs at least two of yes and two of no. Probabilities are fitted without the
    `selective` labels. `names` are weighed against MKL's score by `Names.weights`.
    Also returns β, shape (n_tags, n).
    """
    problem = sample = Problem.of(placed(Ks), labels, settings, presumed, groups)
    if isinstance(Ks, Features) and len(labels) > _CHOOSING_SAMPLE:
        rows = balanced_sample(labels, _CHOOSING_SAMPLE, settings.seed)
        some = np.ix_(rows, np.flatnonzero(_rarer(labels[rows]) >= 2))
        few_groups = None if groups is None else groups[rows]
        sample = Problem.of(
            Ks.take(rows), labels[some], settings, problem.presumed[some], few_groups
        )
    setting, held_out = _choose(sample, settings, progress)
    chosen = held_out is not None
    if held_out is None or sample is not problem:
        held_out = problem.hold_out([setting], progress, "Cross-validating")[setting]

    fair = labels if selective is None else np.where(selective, np.int8(UNKNOWN), labels)
    learned = Learned.plain(setting, problem.Ks.shape[0], *labels.shape)
    by_name: Floats | float = 0.0
    if names is not None:
        learned.name_fit[:], learned.mix[NAME] = names.fit, names.weights(held_out, fair, is_narrow)
        learned.mix[CONSTANT] = -MIDDLE * learned.mix[NAME]
        by_name = learned.mix[NAME] * (names.scores - MIDDLE)
    held_out = held_out + by_name
    calibration = calibrate(held_out, fair)
    chances = sigmoid(calibration.logits(held_out))
    tags = tags or [str(t) for t in range(labels.shape[1])]
    exclusive = find_exclusive(np.where(problem.presumed, UNKNOWN, labels), tags, chances)
    if (open_cases := doubtful(labels, problem.presumed, exclusive)).any():
        calibration = calibrate(held_out, fair, open_cases)
    if (calibration.coverage < _WELL_COVERED).any():
        hidden = np.where(calibration.coverage < _WELL_COVERED, 1 / calibration.coverage - 1, 0)
        searching = replace(problem, hidden=hidden, doubtful=open_cases)
        scores = searching.hold_out([setting], progress, "Finding missing tags")[setting] + by_name
        if (better := calibrate(scores, fair, open_cases)).loss < calibration.loss:
            problem, held_out, calibration = searching, scores, better

    weights, bias, coef = problem.fit(setting, progress)
    learned = replace(
        learned,
        cross_validated=chosen,
        weights=weights.T,
        bias=bias,
        sigmoids=calibration.sigmoids,
        held_out=held_out.astype(np.float32),
        coverage=calibration.coverage,
        exclusive=exclusive,
    )
    return learned, coef


def _choose(
    problem: Problem, settings: TrainingSettings, progress: Progress
) -> tuple[Setting, Floats | None]:
    """Return the best setting and its held-out scores; or, with no choice to make, the first."""
    setting = Setting(settings.p[0], settings.C[0], settings.trust[0])
    options = {
        "trust": settings.trust if problem.presumed.any() else (),
        "p": settings.p if problem.Ks.shape[0] > 1 else (),
        "C": settings.C,
    }
    tried: dict[Setting, Floats] = {}
    if np.median(_rarer(problem.labels)) < _ENOUGH_TO_CHOOSE:
        # Among many untagged pictures, the trust matters enough for few examples to choose it.
        untagged = problem.presumed.all(axis=1).sum()
        options = {"trust": options["trust"]} if untagged >= _ENOUGH_TO_CHOOSE else {}
    # They matter nearly independently, so one sweep over each finds what a grid would.
    for name, values in options.items():
        if len(values) > 1:
            candidates = [s for v in values if (s := setting._replace(**{name: v})) not in tried]
            tried |= problem.hold_out(candidates, progress, f"Choosing {name}")
            # Log loss ranks settings as average precision does, with less noise.
            setting = min(tried, key=lambda s: calibrate(tried[s], problem.labels).loss)
            tried = {setting: tried[setting]}
    return setting, tried.get(setting)


def balanced_sample(labels: Labels, size: int, seed: int) -> Ints:
    """Return `size` rows: half by taking examples of each tag in turn, and half at random."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    positive = labels[shuffled] == YES
    turns = np.where(positive, np.cumsum(positive, axis=0, dtype=np.int32), len(labels)).min(axis=1)
    turns[np.argsort(turns, kind="stable")[size // 2 :]] = len(labels) + 1
    return np.sort(shuffled[np.argsort(turns, kind="stable")[:size]])


def _rarer(labels: Labels) -> Ints:
    """Return how many each tag has of yes or of no, whichever is fewer."""
    return np.asarray(np.minimum((labels == YES).sum(axis=0), (labels == NO).sum(axis=0)))

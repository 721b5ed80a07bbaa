"""The one learner: from kernels, cues and labels to each tag's score and probability.

Every tag is an MKL problem. How its score becomes a probability depends on the evidence:

- Labelled pictures that stand for the collection calibrate it themselves. So do examples from a
  narrow domain, where the novelty detector keeps everything else from a yes.
- Examples are set against the unlabelled collection, if there is one.
- Otherwise the tag's name and the likeness to its examples must bear MKL's score out.
"""

from dataclasses import replace

import numpy as np

from mklkernels import Features
from mklkernels.arrays import Bools, Floats
from mklkernels.solvers.placing import placed
from mklvision.base.progress import Progress, silent
from mklvision.base.settings import TrainingSettings
from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.learning import priors
from mklvision.learning.fitting import learn
from mklvision.learning.lesson import LEAST_COLLECTION, Lesson
from mklvision.learning.naming import Names
from mklvision.learning.problem import Problem
from mklvision.model.calibration import sigmoid
from mklvision.model.cues import CONSTANT, MKL, NAME, Cues
from mklvision.model.exclusion import find_exclusive
from mklvision.model.parameters import Basis, Learned, Setting

_NARROW, _NARROW_ALONE = 0.24, 0.45  # mean cosines with other pictures, and among the examples
_COLLECTION_WEIGHT = 18  # all its pictures together count as this many noes
_LIKELY_NAME, _LIKELY_SCORE = 3, 0.4  # from here, an unlabelled picture does not count as a no
_MOST_ROUNDS = 4
_WORTH_A_LOOK = -1.7  # the logit of 0.15
_FEW_TAGS = 4
_VETO = 2.5  # logits by which a score may exceed what the examples alone give
_CONFUSED = 2.5  # a name's median score on another tag's examples

Kernels = Floats | Features


def learn_tags(
    Ks: Kernels, lesson: Lesson, cues: Cues, settings: TrainingSettings, progress: Progress = silent
) -> tuple[Learned, Floats]:
    """Learn every tag, also one with no example. Also returns β, shape (n_tags, n_pictures)."""
    (n, n_tags), (yes, no) = lesson.labels.shape, lesson.counts()
    names, is_narrow = Names.of(cues.names, lesson), _is_narrow(lesson, cues.summaries)
    learned = Learned.plain(_first(lesson, settings), Ks.shape[0], n, n_tags)
    beta, enough = np.zeros((n_tags, n)), np.minimum(yes, no) >= settings.min_examples
    for columns in filter(len, (np.flatnonzero(~enough), np.flatnonzero(enough))):
        part, own = lesson.with_tags(columns), names.with_tags(columns)
        doubted = own._replace(fit=own.fit * ~(is_narrow & part.examples.any(axis=0)))
        if not enough[columns[0]]:
            found = _from_names(Ks, part, doubted, settings, progress)
        elif lesson.unlabelled is not None:
            found = _against_collection(Ks, part, doubted, settings, progress)
        else:
            found = learn(
                Ks, part.labels, settings, progress, part.presumed, part.groups, part.tags,
                part.selective, own, is_narrow,
            )  # fmt: skip
            if not (lesson.is_sample or is_narrow) and cues.summaries.shape[1]:
                found = _beyond_examples(found[0], part, own, cues.summaries, settings), found[1]
        learned, beta[columns] = learned.with_tags(columns, found[0]), found[1]
    return learned, beta


def _from_names(
    Ks: Kernels, lesson: Lesson, names: Names, settings: TrainingSettings, progress: Progress
) -> tuple[Learned, Floats]:
    """Learn tags with too few examples to hold any out. Only a fitting name gives them a yes."""
    (n, n_tags), setting = lesson.labels.shape, _first(lesson, settings)
    learned, beta = Learned.plain(setting, Ks.shape[0], n, n_tags), np.zeros((n_tags, n))
    taught = np.minimum(*lesson.counts()) > 0
    if len(columns := np.flatnonzero(taught)):
        problem = _problem(Ks, lesson.with_tags(columns), names.with_tags(columns), settings)
        weights, learned.bias[columns], beta[columns] = problem.fit(setting, progress)
        learned.weights[:, columns] = weights.T
    mix = priors.from_names(names, learned.bias)
    mix[MKL] *= taught
    learned = _with_prior(learned, mix, lesson, names, settings, np.tile(learned.bias, (n, 1)))
    return replace(learned, basis=np.where(names.fit > 0.5, Basis.PRIOR, Basis.NOTHING)), beta


def _against_collection(
    Ks: Kernels, lesson: Lesson, names: Names, settings: TrainingSettings, progress: Progress
) -> tuple[Learned, Floats]:
    """Take the unlabelled pictures as weak noes; then again, without those that seem examples."""
    assert lesson.unlabelled is not None
    problem, setting = _problem(Ks, lesson, names, settings), _first(lesson, settings)
    scores = problem.hold_out([setting], progress, "Finding more examples")[setting]
    for done in range(_MOST_ROUNDS):
        middle, _, typical, _ = _levels(scores, lesson)
        least = middle + _LIKELY_SCORE * (typical - middle)
        least = np.maximum(least, _quantiles(scores, lesson.examples, 0.1))
        likely = _at_most_half(scores, scores > least, lesson)
        # A tag that is common in the collection shows itself only little by little.
        enough = 0.05 * lesson.unlabelled.sum(axis=0) if done else 0
        if not ((likely & (problem.labels == NO)).sum(axis=0) > enough).any():
            break
        problem = replace(problem, labels=problem.labels * ~likely)
        scores = problem.hold_out([setting], progress, "Cross-validating")[setting]
    weights, bias, beta = problem.fit(setting, progress)
    learned = Learned.plain(setting, Ks.shape[0], *scores.shape)
    said = np.where(lesson.presumed, UNKNOWN, lesson.labels)[~lesson.unlabelled.all(axis=1)]
    exclusive = find_exclusive(said, lesson.tags, np.zeros(said.shape))
    learned = replace(learned, weights=weights.T, bias=bias, exclusive=exclusive)
    mix = priors.from_collection(names, _levels(scores, lesson))
    return _with_prior(learned, mix, lesson, names, settings, scores), beta


def _beyond_examples(
    among: Learned, lesson: Lesson, names: Names, summaries: Floats, settings: TrainingSettings
) -> Learned:
    """Prepare tags that were learned `among` examples for pictures that show none of them."""
    members = lesson.examples.astype(np.float32)
    counts, sums = members.sum(axis=0), summaries.T @ members
    likeness = (summaries @ sums - members) / (counts - members)  # each example is held out
    mix = priors.from_examples(names, _quantiles(likeness, lesson.examples))
    mkl = among.held_out - among.mix[NAME] * names.scores - among.mix[CONSTANT]
    own = among.mix * among.sigmoids[0]
    own[CONSTANT] += among.sigmoids[1]
    # The more tags there are, the more of the world each one's noes have shown.
    mix += max(1 - _FEW_TAGS / len(lesson.tags), 0) * (own - mix)
    ceiling = own + _VETO * np.eye(4)[:, [CONSTANT]]
    learned = replace(among, ceiling=ceiling, prototypes=sums / counts)
    return _with_prior(learned, mix, lesson, names, settings, mkl, likeness)


def _with_prior(
    learned: Learned, mix: Floats, lesson: Lesson, names: Names, settings: TrainingSettings,
    mkl: Floats, likeness: Floats | float = 0.0,
) -> Learned:  # fmt: skip
    """Return tags whose score is the logit that `mix` gives, as people's answers correct it."""
    terms = np.array(np.broadcast_arrays(mkl, names.scores, likeness, 1.0))
    # However hard a tag is, a picture that scores as its typical example does is worth a review.
    typical = _quantiles(np.einsum("kt,knt->nt", mix, terms), lesson.examples)
    enough = lesson.examples.sum(axis=0) >= settings.min_examples
    mix[CONSTANT] += np.maximum(_WORTH_A_LOOK - typical, 0) * enough
    answers = priors.calibrating(lesson, settings.min_examples)
    plain = Learned.plain(learned.setting, 0, 0, len(lesson.tags))
    learned = replace(
        learned,
        mix=priors.updated(mix, terms, lesson, names, answers),
        sigmoids=plain.sigmoids,
        coverage=plain.coverage,
        name_fit=names.fit,
        basis=np.full(len(lesson.tags), Basis.PRIOR),
        exclusive=learned.exclusive & ~_named_apart(lesson, names),
    )
    held_out = learned.scores(*terms[:CONSTANT])
    leeway = priors.leeway(sigmoid(held_out), lesson, answers)
    return replace(learned, held_out=held_out.astype(np.float32), leeway=leeway)


def _named_apart(lesson: Lesson, names: Names) -> Bools:
    """Return the pairs that their names tell apart. They may meet, though no example has both."""
    fits = np.flatnonzero((names.fit > 0.5) & lesson.examples.any(axis=0))
    clear = np.zeros((len(lesson.tags), len(lesson.tags)), bool)
    for t in fits:
        clear[t, fits] = np.median(names.scores[lesson.examples[:, t]], axis=0)[fits] < _CONFUSED
    return np.asarray(clear | clear.T)


def _problem(Ks: Kernels, lesson: Lesson, names: Names, settings: TrainingSettings) -> Problem:
    """Return the MKL problems, with the collection as their presumed noes."""
    rest = np.zeros(lesson.labels.shape, bool)
    if lesson.unlabelled is not None:
        likely = (names.scores > _LIKELY_NAME) & (names.fit > 0.5)
        rest = lesson.unlabelled & ~_at_most_half(names.scores, likely, lesson)
    labels = np.where(rest, np.int8(NO), lesson.labels)
    return Problem.of(placed(Ks), labels, settings, rest, lesson.groups)


def _at_most_half(scores: Floats, likely: Bools, lesson: Lesson) -> Bools:
    """Return the unlabelled pictures that are `likely`, but leave enough to stand for the rest."""
    assert lesson.unlabelled is not None
    sizes = lesson.unlabelled.sum(axis=0)
    above = (scores > _quantiles(scores, lesson.unlabelled)) & (sizes >= LEAST_COLLECTION)
    return np.asarray(likely & lesson.unlabelled & above)


def _levels(scores: Floats, lesson: Lesson) -> priors.Levels:
    """The spread is that of the lower half, which the tag's own pictures do not reach."""
    assert lesson.unlabelled is not None
    few = lesson.unlabelled.sum(axis=0) < LEAST_COLLECTION
    rest, typical = (
        lesson.unlabelled | (few & (lesson.labels == NO)),
        _quantiles(scores, lesson.examples),
    )
    # A collection may mostly have the tag, so what is like the examples is set aside.
    floor = np.array([np.quantile(s[own], 0.05) for s, own in zip(scores.T, rest.T, strict=True)])
    rest &= scores <= np.maximum(
        (floor + 3 * typical) / 4, np.where(rest, scores, np.inf).min(axis=0)
    )
    middle = _quantiles(scores, rest)
    spread = (middle - _quantiles(scores, rest, 0.1)) / 1.28
    span = np.maximum(typical - middle, 1e-3)
    halfway, near = (
        ((scores > middle + part * span) & lesson.unlabelled).sum(axis=0) for part in (0.3, 0.6)
    )
    gap = np.log((near + 1) / (halfway - near + 1))
    return priors.Levels(middle, np.maximum(spread, span / 20), typical, gap)


def _quantiles(values: Floats, chosen: Bools, quantile: float = 0.5) -> Floats:
    columns = zip(values.T, chosen.T, strict=True)
    return np.array([np.quantile(v[own], quantile) if own.any() else 0 for v, own in columns])


def _first(lesson: Lesson, settings: TrainingSettings) -> Setting:
    """Return the setting for tags that have too few labels to choose one."""
    if lesson.unlabelled is None:
        return Setting(settings.p[0], settings.C[0])
    size = max(int(lesson.unlabelled.sum(axis=0).max()), 1)
    p = 2.0 if 2 in settings.p else settings.p[0]
    return Setting(p, settings.C[0], min(_COLLECTION_WEIGHT / size, 0.3))


def _is_narrow(lesson: Lesson, summaries: Floats) -> bool:
    """Tell whether all the pictures are much alike, as steel or aerial photos are."""
    cosines = []
    for t in np.flatnonzero(lesson.examples.any(axis=0)) if summaries.shape[1] else ():
        own, others = lesson.examples[:, t], lesson.labels[:, t] != YES
        others &= ~lesson.answers[:, t] & ~lesson.selective[:, t]  # those are lookalikes
        mean, n = summaries[own].mean(axis=0), own.sum()
        if others.any():
            cosines.append(summaries[others].mean(axis=0) @ mean / _NARROW)
        elif n > 1:
            cosines.append((n * mean @ mean - 1) / (n - 1) / _NARROW_ALONE)
    return bool(cosines) and bool(np.median(cosines) > 1)

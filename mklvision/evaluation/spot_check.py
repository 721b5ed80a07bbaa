"""The precision of a model's yeses, from people's answers to a random sample of them.

A tag's sample is its first yeses in the order of a hash of picture, tag and threshold. So it needs
no record, and it is drawn without regard to any answer. It counts only when all of it is answered:
then it does not matter who skipped what at first, or that earlier answers were about mistakes only.

A sample that falls short of the goal raises the threshold, and flatters the one that it chose. The
new threshold gives a new, independent order, and so a fair sample of the yeses that are left.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from mklkernels.arrays import Bools, Floats
from mklvision.base.cache import Cache
from mklvision.base.errors import MklvisionError
from mklvision.base.progress import Progress
from mklvision.labels.answers import YES
from mklvision.labels.hierarchy import ancestors, match_tags
from mklvision.labels.history import History
from mklvision.learning.collection import Skipped
from mklvision.learning.metrics import Interval
from mklvision.model.annotation import Annotation, with_answers
from mklvision.model.model import Model, Outputs
from mklvision.model.parameters import SpotCheck
from mklvision.model.scoring import score_pictures
from mklvision.views.described import Described

NO_YES = 2.0
"""A threshold that no probability reaches. A model file cannot hold infinity."""


@dataclass(frozen=True)
class TagCheck:
    """One tag's sample, at the threshold that the model had before."""

    yeses: int
    """How many the model gives, without copies and the pictures whose labels it learned from."""
    asked: int
    answered: int
    right: int | None
    """None until the whole sample is answered."""
    goal: float
    raised_to: float | None = None
    """The new threshold, if the sample fell short of `goal`. Above 1, it allows no yes."""

    @property
    def is_whole(self) -> bool:
        """Whether the sample is all the yeses, so that `precision` is their true one."""
        return self.asked == self.yeses

    @property
    def precision(self) -> float | None:
        return None if self.right is None else self.right / self.asked

    @property
    def interval(self) -> Interval | None:
        """Holds the precision of all the `yeses` in at least 95% of spot checks."""
        if self.right is None:
            return None
        share = self.right / self.asked
        return (share, share) if self.is_whole else exact_interval(self.right, self.asked)


@dataclass(frozen=True)
class SpotChecks:
    tags: dict[str, TagCheck]
    questions: list[Annotation]
    """What is still to be answered, at the new thresholds: each has one tag, as a review."""


def spot_check(
    model: Model, pictures: Sequence[Path], tags: Sequence[str], size: int, cache: Cache,
    progress: Progress,
) -> tuple[Model, SpotChecks]:  # fmt: skip
    """Return the model with the results in its `checks`, and what was found.

    Args:
        model: Whose yeses are checked.
        pictures: The files to draw from.
        tags: Which of the model's tags to check.
        size: How many yeses to draw for each.
        cache: Holds the pictures' views.
        progress: Is told of the scoring.
    """
    candidates = _Candidates.of(model, pictures, cache, progress)
    samples = candidates.samples(model, tags, size)
    found = {tag: _judge(sample, _goal(model, tag)) for tag, sample in samples.items()}
    thresholds = _thresholds(model)
    checks, raised = dict(model.checks), {t: c.raised_to for t, c in found.items() if c.raised_to}
    for tag, threshold in thresholds.items():
        # A child's yes is its parent's, so it must meet the parent's threshold too.
        least = max(raised.get(own, 0) for own in (tag, *ancestors(tag)))
        if least > threshold or tag in raised:
            checks[tag] = SpotCheck(max(least, threshold), 0, 0)
    following = candidates.samples(replace(model, checks=checks), tags, size) if raised else samples

    for tag, check in found.items():
        if check.right is None or following[tag] != samples[tag] or tag in raised:
            continue
        # Where a raised threshold left too few yeses to draw from, the answers that chose it are
        # the sample. They give the truth about these pictures, but nothing to keep for others.
        if not (check.is_whole and tag in checks and not checks[tag].asked):
            checks[tag] = SpotCheck(thresholds[tag], check.asked, check.right)
    questions = [a for sample in following.values() for a in sample.drawn if a.to_review]
    return replace(model, checks=checks), SpotChecks(found, questions)


def exact_interval(right: int, asked: int) -> Interval:
    """Return the 95% interval of a share, `right` of `asked` (Clopper and Pearson, 1934)."""
    from scipy.special import betaincinv  # slow to import

    low = betaincinv(right, asked - right + 1, 0.025) if right else 0
    high = betaincinv(right + 1, asked - right, 0.975) if right < asked else 1
    return float(low), float(high)


def lowest_threshold(probabilities: Floats, right: Bools, goal: float) -> float:
    """Return the lowest probability from which the share of `right` reaches `goal`, or NO_YES."""
    reaching = (p for p in np.unique(probabilities) if right[probabilities >= p].mean() >= goal)
    return float(next(reaching, NO_YES))


class _Sample(NamedTuple):
    yeses: int
    drawn: list[Annotation]
    """Each has the one tag: as a person has decided it, or else as a review."""


class _Candidates(NamedTuple):
    """The pictures with any yes, each once, that the model did not learn a label from."""

    paths: list[Path]
    digests: list[str]
    outputs: Outputs

    @classmethod
    def of(cls, model: Model, pictures: Sequence[Path], cache: Cache, progress: Progress) -> Self:
        found, parts, unreadable = dict[str, Path](), [model.apply([])], 0

        def results(history: History) -> Iterator[Described]:
            for batch, outputs in score_pictures(model, pictures, cache):
                p, rows = model.probabilities(outputs.scores), []
                decisions = model.decide(p, outputs.too_far, outputs.unfamiliar)
                for row, result in enumerate(r for r in batch if r.error is None):
                    is_new = (decisions[row] == YES).any() and result.digest not in found
                    if is_new and model.labelled.isdisjoint(history.files.versions(result.digest)):
                        found[result.digest] = Path(str(result.picture))
                        rows.append(row)
                parts.append(outputs.take(np.array(rows, np.int64)))
                yield from batch

        with History() as history:
            for result in progress(results(history), "Scoring pictures", len(pictures)):
                if result.error is not None:
                    Skipped.of(result).announce()
                    unreadable += 1
        if unreadable == len(pictures):
            raise MklvisionError(
                "None of the pictures can be read. Check that they open in a viewer."
            )
        return cls(list(found.values()), list(found), Outputs.joined(parts))

    def samples(self, model: Model, tags: Sequence[str], size: int) -> dict[str, _Sample]:
        probabilities, thresholds = model.probabilities(self.outputs.scores), _thresholds(model)
        yes, samples = model.policy.decide(probabilities, self.outputs.too_far) == YES, {}
        for tag in tags:
            t, salt = model.tags.index(tag), f"{tag!a} {thresholds[tag]:.9f}"
            order = sorted(
                (hashlib.sha256(f"{self.digests[row]} {salt}".encode()).digest(), row)
                for row in np.flatnonzero(yes[:, t]).tolist()
            )
            earlier = model.checks[tag].asked if tag in model.checks else 0
            drawn = (
                Annotation(
                    self.paths[row],
                    {tag: float(probabilities[row, t])},
                    {tag: "review"},
                    digest=self.digests[row],
                )
                for _, row in order[: max(size, earlier)]  # no smaller sample replaces a larger one
            )
            samples[tag] = _Sample(len(order), list(with_answers(drawn)))
        return samples


def _judge(sample: _Sample, goal: float) -> TagCheck:
    asked, answered = len(sample.drawn), sum(not a.to_review for a in sample.drawn)
    if not asked or answered < asked:
        return TagCheck(sample.yeses, asked, answered, None, goal)
    right = np.array([bool(a.tags) for a in sample.drawn])
    probabilities = np.array([p for a in sample.drawn for p in a.probabilities.values()])
    raised_to = None if right.mean() >= goal else lowest_threshold(probabilities, right, goal)
    return TagCheck(sample.yeses, asked, answered, int(right.sum()), goal, raised_to)


def _thresholds(model: Model) -> dict[str, float]:
    return dict(zip(model.tags, np.minimum(model.policy.yes, NO_YES).tolist(), strict=True))


def _goal(model: Model, tag: str) -> float:
    settings = model.config.decisions
    goals = {
        own: settings.tags[name] for name, own in match_tags(settings.tags, model.tags).items()
    }
    return (tag in goals and goals[tag].precision) or settings.precision

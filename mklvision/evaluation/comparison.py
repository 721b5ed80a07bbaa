"""An old model beside a new one, on the new one's pictures and labels.

Every picture is scored by a classifier that did not learn from it.
"""

from collections.abc import Collection as Names
from typing import NamedTuple

import numpy as np

from mklvision.base.cache import Cache
from mklvision.base.progress import Progress
from mklvision.evaluation.quality import Evaluation, Trial, measure, score_collection
from mklvision.labels.answers import NO, YES
from mklvision.labels.hierarchy import match_tags
from mklvision.learning.collection import Collection
from mklvision.learning.metrics import percent, tag_quality
from mklvision.model.model import Model

_CLEARLY = 0.05  # of average precision, beyond the 95% interval


class Comparison(NamedTuple):
    """Mean average precisions. A tag that a model lacks counts as 0."""

    old: float
    new: float

    @property
    def is_no_worse(self) -> bool:
        return self.new >= self.old - 1e-9


def earlier_quality(
    old: Model, new: Model, pictures: Collection, cache: Cache, progress: Progress
) -> Evaluation | None:
    """Measure `old`, if it has any tag of `new`. `pictures` must hold those that are new to it."""
    if not (own := match_tags(old.tags, new.tags)):
        return None
    rows, wanted = dict(old.rows), set(new.digests)
    scores, too_far = old.learned.held_out.astype(np.float64), old.too_far
    if fresh := [r for r, d in enumerate(pictures.digests) if d in wanted and d not in rows]:
        scored, outputs = score_collection(old, pictures.take(fresh), cache, progress)
        rows |= {digest: len(scores) + i for i, digest in enumerate(scored.digests)}
        scores, too_far = np.vstack([scores, outputs.scores]), np.vstack([too_far, outputs.too_far])
    trial, taught = Trial.held_out(new), [r for r, d in enumerate(new.digests) if d in rows]
    order = [rows[new.digests[row]] for row in taught]
    known = np.array([tag in own for tag in old.tags])
    columns = [new.tags.index(own[tag]) if tag in own else 0 for tag in old.tags]
    labels, truth = trial.labels[taught][:, columns] * known, trial.truth[taught][:, columns]
    return measure(
        old,
        Trial(
            scores[order],
            too_far[order],
            labels,
            truth,
            trial.groups[taught],
            is_sample=new.is_sample,
        ),
    )


def compare(
    old: Model, new: Model, pictures: Collection, cache: Cache, progress: Progress,
    needed: Names[str] = (),
) -> Comparison:  # fmt: skip
    """Compare on the tags of `new`, and on any `needed` ones that only `old` has."""
    after = [quality.ap or 0 for quality in measure(new, Trial.held_out(new)).tags.values()]
    earlier = earlier_quality(old, new, pictures, cache, progress)
    before = [quality.ap or 0 for quality in earlier.tags.values()] if earlier else []
    if lost := set(needed) - set(match_tags(old.tags, new.tags)):
        expected = measure(old, Trial.held_out(old)).tags
        before += [expected[tag].ap or 0 for tag in lost]
    count = len(after) + len(lost)
    return Comparison(sum(before) / count, sum(after) / count)


def regressions(old: Model, new: Model) -> list[str]:
    """Return a phrase for each tag that `new` has lost, or ranks clearly worse than `old`.

    Both are measured by held-out scores on the pictures that both learned from, with the labels
    that hold now. Wrong new examples then show, which would flatter `new` on all its pictures.
    """
    own = match_tags(old.tags, new.tags)
    found = [f"it lacks the tag {tag!r}" for tag in old.tags if tag not in own]
    shared = [digest for digest in old.digests if digest in new.rows]
    before, after = ([model.rows[digest] for digest in shared] for model in (old, new))
    all_labels = new.training_labels[after]
    for tag, name in own.items():
        t, u = old.tags.index(tag), new.tags.index(name)
        labels = all_labels[:, u]
        if not ((labels == YES).any() and (labels == NO).any()):
            continue
        was, now = (
            tag_quality(scores, labels, labels, labels == YES, new.groups[after], "steps")
            for scores in (old.learned.held_out[before, t], new.learned.held_out[after, u])
        )
        if was.ap and now.ap_interval and now.ap_interval[1] < was.ap - _CLEARLY:
            found.append(f"its AP for {tag!r} falls from {percent(was.ap)} to {percent(now.ap)}")
    return found

"""From a project's annotations to labels."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from mklapps.plugins.label_studio.form import Form
from mklapps.plugins.label_studio.versions import Versions
from mklkernels.arrays import Bools
from mklvision.labels import UNKNOWN, Labels, majority, voters_on

Task = dict[str, Any]

_UNLIKELY = 1e-3


def note_choices(versions: Versions, form: Form) -> Mapping[str, datetime | None]:
    """Return when each choice appeared, which Label Studio does not say. None is before we came."""
    since = versions.history().since
    if since is None or list(since) != form.tags:
        with versions.changing() as history:
            now = None if history.since is None else datetime.now(UTC)
            since = history.since = {t: (history.since or {}).get(t, now) for t in form.tags}
    return since


def read_labels(
    form: Form, tasks: Sequence[Task], since: Mapping[str, datetime | None]
) -> tuple[list[Task], Labels]:
    """Return the tasks that people annotated, and their labels for the form's tags."""
    voted = [(task, voters) for task in tasks if (voters := voters_on(task))]
    owners = np.array([row for row, (_, voters) in enumerate(voted) for _ in voters], np.int64)
    annotations = [annotation for _, voters in voted for annotation in voters]
    times = np.array([datetime.fromisoformat(a["updated_at"]).timestamp() for a in annotations])
    answers, order = list(map(form.chosen, annotations)), np.argsort(times, kind="stable")
    labels = np.zeros((len(voted), len(form.tags)), np.int8)
    for t, tag in enumerate(form.tags):
        used = np.array([tag in answer for answer in answers], bool)
        if (seen := since.get(tag)) is not None:
            asked = times >= times[used].min(initial=seen.timestamp())
        else:
            asked = times >= (times[used].min() if _came_late(used[order]) else -np.inf)
        votes, counts = (np.bincount(owners, each, len(voted)).tolist() for each in (used, asked))
        labels[:, t] = [
            majority(int(v), int(n)) if n else UNKNOWN for v, n in zip(votes, counts, strict=True)
        ]
    return [task for task, _ in voted], labels


def _came_late(used: Bools) -> bool:
    """Tell from its uses, in order, whether a choice was missing at first.

    Where people took one kind of picture after another, its uses are a solid block instead.
    """
    if len(uses := np.flatnonzero(used)) < 3:
        return False
    rate = (len(uses) - 1) / (len(used) - 1 - uses[0])
    solid = len(uses) > 0.8 * (uses[-1] - uses[0] + 1)
    return bool(not solid and (1 - rate) ** uses[0] < _UNLIKELY)

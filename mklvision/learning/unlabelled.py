"""Adding the collection that is to be tagged to the examples, to learn what else it shows."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from mklvision.base.cache import Cache
from mklvision.base.database import RecordsUnavailable
from mklvision.base.errors import MklvisionError
from mklvision.base.progress import Progress
from mklvision.labels.assembling import combine
from mklvision.labels.dataset import Dataset
from mklvision.labels.hierarchy import levels, match_tags, tidy
from mklvision.labels.history import History
from mklvision.learning.collection import Collection, identify_all
from mklvision.learning.lesson import is_sample
from mklvision.pictures.finding import mixed_order
from mklvision.views.jobs import Job

_SAMPLE = 600  # the size that the priors were fitted with; each makes the model larger


def with_named_tags(
    examples: Collection | None, names: Iterable[str], others: Sequence[str] = ()
) -> Collection:
    """Return the examples with a column for each name. It may be one of their tags or `others`."""
    examples = examples or Collection(_unlabelled([], []), [], [])
    known, names = [*others, *examples.dataset.tags], list(map(tidy, names))
    if not all(names):
        raise MklvisionError("A tag needs a name.")
    names = list({name.casefold(): name for name in reversed(names)}.values())[::-1]
    whole = {levels(tag)[-1]: tag for tag in known} | dict(zip(known, known, strict=True))
    own = match_tags(names, whole)
    named = [whole[own[name]] if name in own else name for name in names]
    more = replace(_unlabelled([], named), named_tags=named)
    return replace(examples, dataset=combine([examples.dataset, more], [examples.digests, []]))


def with_collection(
    examples: Collection, pictures: Sequence[Path], cache: Cache, progress: Progress
) -> Collection:
    """Return the examples with a sample of `pictures`, and with all of those that have answers.

    Examples that stand for a collection by themselves get only the answers.
    """
    size = 0 if is_sample(examples.dataset) else _SAMPLE
    pictures, taken = sorted(pictures, key=mixed_order), set(examples.digests)
    with History() as history:
        if not (any_answers := bool(history.revision)):
            pictures = pictures[: size + len(taken)]
        results = Job(identify_all).over(pictures, cache)
        found = {
            result.digest: path
            for result, path in zip(
                progress(results, "Reading the collection", len(pictures)), pictures, strict=True
            )
            if result.error is None and result.digest not in taken
        }
        for digest, path in found.items() if any_answers else ():
            history.answers(digest, path)  # follows a picture that was rotated or saved again
        unlabelled = _unlabelled(list(found.values()), examples.dataset.tags)
        rest = Collection(unlabelled, list(found), []).answered(history, set(list(found)[:size]))
        with suppress(RecordsUnavailable):  # so that retraining finds them
            history.files.note(zip(rest.digests, rest.paths, strict=True))
    both = combine([examples.dataset, rest.dataset], [examples.digests, rest.digests])
    return replace(examples, dataset=both, digests=examples.digests + rest.digests)


def _unlabelled(pictures: Sequence[Path], tags: Sequence[str]) -> Dataset:
    labels = np.zeros((len(pictures), len(tags)), np.int8)
    return Dataset(pictures, tags, labels, examples=labels, answers_only=np.ones(len(labels), bool))

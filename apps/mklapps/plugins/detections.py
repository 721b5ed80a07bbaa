"""Which of a model's boxes to put before a person who will check them."""

from collections.abc import Container

from mklvision import Detection, Located, Tagger
from mklvision.labels import innermost


def placed_tags(tagger: Tagger) -> list[str]:
    """Return the tags that have a place, unlike `night`. A model without maps has none."""
    locator = tagger.model.locator
    return [tag for t, tag in enumerate(tagger.tags) if locator and locator.placed[t]]


def suggested_detections(
    located: Located, tags: Container[str], least: float | None = None
) -> list[Detection]:
    """Return the objects of the suggested tags, the highest score first.

    A tag whose child has a box gets none, as both would lie on one object.

    Args:
        located: One result of `Tagger.locate`, with `everything` if `least` is given.
        tags: Those that are wanted.
        least: Take every object from this score up, in place of those of the suggested tags.
    """
    suggested = set(located.annotation.suggested())
    found = [
        each
        for each in located.detections
        if each.tag in tags and (each.tag in suggested if least is None else each.score >= least)
    ]
    kept = set(innermost(dict.fromkeys(each.tag for each in found)))
    return [each for each in found if each.tag in kept]

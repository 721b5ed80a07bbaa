"""The marks on our own boxes, which tell the model's from those that a person has corrected."""

from collections.abc import Container
from typing import NamedTuple

from mklvision.base.errors import MklvisionError
from mklvision.labels.answers import NO, UNKNOWN, YES
from mklvision.labels.formats.own.rows import decision_in, unknown_decision
from mklvision.labels.hierarchy import tidy
from mklvision.labels.parsed import BY_MODEL
from mklvision.labels.regions import Region
from mklvision.labels.shapes import Edges

MAKER = "mklvision"
"""As our files of boxes name it."""

_ROUNDING = 2  # pixels, by which a program may shift an edge when it saves the file


class Marks(NamedTuple):
    """The fields that we add to a box. One that is gone is empty."""

    decision: str
    by: str
    written: str

    @classmethod
    def of(cls, decision: str, tag: str, edges: Edges) -> Marks:
        """`edges` are shares of the picture, so that they survive a change of scale."""
        return cls(decision, "model", " ".join([decision, *(f"{e:.5f}" for e in edges), tag]))

    def label(self, region: Region, checked: bool, tags: Container[str] | None = None) -> int:
        """Return what the box says about its tag: YES or NO by a person, BY_MODEL, or UNKNOWN.

        Args:
            region: The box as it is now.
            checked: Whether a person has agreed with all that they left as it was.
            tags: The tags that the file lists. One that is gone from them was renamed.
        """
        if (now := self.decision and decision_in(self.decision)) is None:
            raise MklvisionError(f"{region.place}: {unknown_decision(self.decision)}")
        was, _, place = self.written.partition(" ")
        is_edited = was in ("yes", "review", "no") and now != was
        if now == "rejected" or (now == "no" and is_edited):
            return NO
        if now == "confirmed" or (now == "yes" and is_edited):
            return YES
        if self.by.casefold() == "person" or _is_changed(place, region, tags):
            return YES
        return UNKNOWN if (now or was) == "no" else YES if checked else BY_MODEL


def _is_changed(place: str, region: Region, tags: Container[str] | None) -> bool:
    """Tell whether a box has other edges or another tag than the `place` it was written with."""
    try:
        *numbers, tag = place.split(" ", 4)
        left, top, right, bottom = map(float, numbers)
    except ValueError:
        return False
    if tidy(tag).casefold() != tidy(region.tag).casefold() and (tags is None or tag in tags):
        return True
    if region.frame is None:
        return False
    width, height, _ = region.frame
    old = left * width, top * height, right * width, bottom * height
    return any(abs(then - now) > _ROUNDING for then, now in zip(old, region.edges, strict=True))

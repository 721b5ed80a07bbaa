"""Choosing one of a data set's splits."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from mklvision.errors import MklvisionError

FOR_TRAINING = ("train", "training", "trainval")
FOR_TESTING = ("val", "valid", "validation", "test", "testing")


class Split(NamedTuple):
    """The split that the user named, if any, and those to try otherwise."""

    name: str | None = None
    defaults: tuple[str, ...] = FOR_TRAINING

    def choose(self, available: Collection[str], place: Path) -> str:
        by_lower_case = {name.lower(): name for name in available}
        for name in self.defaults if self.name is None else [self.name.lower()]:
            if name in by_lower_case:
                return by_lower_case[name]
        raise MklvisionError(
            f"{place} has no split {self.name or self.defaults[0]!r}. "
            + (
                f"Use --split with one of: {', '.join(sorted(available))}."
                if available
                else "Leave out --split."
            )
        )

"""Choosing one of a data set's splits."""

from collections import Counter
from dataclasses import dataclass

from mklvision.base.errors import MklvisionError
from mklvision.labels.parsed import ParsedLabels

FOR_TRAINING = ("train", "training", "trainval")
FOR_TESTING = ("val", "valid", "validation", "test", "testing")


def is_split(name: str) -> bool:
    return name.lower() in FOR_TRAINING + FOR_TESTING


@dataclass(frozen=True)
class Split:
    """The split that the user named, if any, and those to try otherwise."""

    name: str | None = None
    defaults: tuple[str, ...] = FOR_TRAINING
    optional: bool = False
    """Whether a source that has no splits is taken whole, even if one is named."""

    def choose(self, available: list[str], place: object) -> str:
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

    def apply(self, parsed: ParsedLabels) -> None:
        """Keep the chosen split's pictures, unless the reader has chosen already."""
        if parsed.split is not None:
            return
        counts = Counter(name.lower() for entry in parsed.entries for name in entry.splits)
        all_in_one = len(counts) == 1 and counts.total() == len(parsed.entries)
        unnamed = self.name is None or (self.optional and self.name.lower() not in counts)
        if unnamed and (all_in_one or not any(map(is_split, counts))):
            return
        parsed.splits = dict(counts)
        parsed.split = self.choose(list(counts), parsed.source)
        if loose := sum(not entry.splits for entry in parsed.entries):
            parsed.notices.append(f"Left out {loose} pictures that are in no split.")
        parsed.entries = [
            entry for entry in parsed.entries if parsed.split in map(str.lower, entry.splits)
        ]

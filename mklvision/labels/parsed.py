"""What a source says, as its reader collects it. It is sparse: an archive has thousands of tags."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from mklvision.labels.answers import NO, UNKNOWN, YES, Batch
from mklvision.labels.boxes import Box
from mklvision.labels.hierarchy import SEPARATOR, ancestors, levels, tidy, with_parents
from mklvision.labels.regions import Region

BY_MODEL = 2
"""In the place of a label: a model proposed the tag, and no person has answered."""

_BY_RANK = (UNKNOWN, BY_MODEL, NO, YES)
_RANK = {label: rank for rank, label in enumerate(_BY_RANK)}


@dataclass(slots=True)
class Entry:
    """One picture, as the source names it."""

    name: str
    place: str = ""
    """Where in the source, such as "row 12"."""
    labels: dict[str, int] = field(default_factory=dict)
    path: Path | None = None
    """None until its file is found."""
    other_names: tuple[str, ...] = ()
    """To try if no file has the name."""
    splits: tuple[str, ...] = ()
    group: str = ""
    answered: Collection[str] = ()
    """The tags whose labels are answers from the history, and not the source's own."""
    regions: list[Region] = field(default_factory=list)
    """Where people have marked its tags. Each becomes a box once its picture's size is known."""
    boxes: list[Box] = field(default_factory=list)
    saved: float | None = None
    """When its file was saved, if its labels are corrections to our own boxes."""

    @property
    def is_labelled(self) -> bool:
        """Whether it has a yes or a no by a person."""
        return not {YES, NO}.isdisjoint(self.labels.values())

    def set_label(self, tag: str, label: int = YES) -> None:
        """Note a label. Among several for one tag, a yes wins, then a no."""
        if (tag := tidy(tag)) and _RANK[label] >= _RANK[self.labels.get(tag, UNKNOWN)]:
            self.labels[tag] = label

    def add_region(self, region: Region) -> None:
        if tidy(region.tag):
            self.regions.append(region)

    def absorb(self, other: Entry) -> None:
        """Take over what another entry says about the same picture."""
        for tag, label in other.labels.items():
            self.set_label(tag, label)
        self.regions += other.regions
        self.boxes = list(dict.fromkeys([*self.boxes, *other.boxes]))


@dataclass
class ParsedLabels:
    source: Path
    format: str
    complete: bool
    """Whether a tag that a picture lacks is a no."""
    entries: list[Entry] = field(default_factory=list)
    declared: list[str] = field(default_factory=list)
    """The tags that the source lists, used or not. With none, tags count as freely typed."""
    notices: list[str] = field(default_factory=list)
    """What was left out or interpreted, in sentences."""
    respelled: list[list[str]] = field(default_factory=list)
    """Spellings that were taken as one tag, the chosen one first."""
    model_tags: int = 0
    """How many of a model's tags were met, and not taken as labels."""
    located: bool = False
    """Whether the reader has found all the pictures that can be found."""
    answers_only: bool = False
    """Whether all its labels are answers, as in our own output and in a label store."""
    batches: list[Batch] = field(default_factory=list)
    """The answers in it, for the history."""
    ap_method: str = "steps"
    splits: dict[str, int] = field(default_factory=dict)
    """The number of pictures in each split, also in those that were not chosen."""
    split: str | None = None
    _named: dict[str, Entry] = field(default_factory=dict, repr=False)

    def entry(self, name: str, place: str = "") -> Entry:
        """Return the entry of this name, new if it was not named before."""
        if name not in self._named:
            self._named[name] = Entry(name, place)
            self.entries.append(self._named[name])
        return self._named[name]

    @property
    def tags(self) -> list[str]:
        used = {tag for entry in self.entries for tag in entry.labels}
        return [*self.declared, *sorted(used.difference(self.declared))]

    def settle_tags(self) -> None:
        """Give freely typed tags one spelling, and let every child imply its parents."""
        self.declared = list(dict.fromkeys(filter(None, map(tidy, self.declared))))
        uses = Counter(tag for entry in self.entries for tag in entry.labels)
        names = {tag: tag for tag in uses} if self.declared else self._commonest_spellings(uses)
        if not self.respelled and not any(map(ancestors, names.values())):
            return
        for entry in self.entries:
            said, entry.labels = entry.labels, {}
            for tag, label in said.items():
                entry.set_label(names[tag], label)
            entry.regions = [r._replace(tag=names.get(tidy(r.tag), r.tag)) for r in entry.regions]
            given = {tag: _RANK[label] for tag, label in entry.labels.items() if label != NO}
            for tag, rank in with_parents(given).items():
                entry.set_label(tag, _BY_RANK[rank])

    def keep_tags(self, tags: Iterable[str]) -> None:
        kept = set(tags)
        self.declared = [tag for tag in self.tags if tag in kept]
        for entry in self.entries:
            entry.labels = {tag: label for tag, label in entry.labels.items() if tag in kept}

    def _commonest_spellings(self, uses: Counter[str]) -> dict[str, str]:
        spellings: dict[str, Counter[str]] = {}
        for tag, count in uses.items():
            for name in (*ancestors(tag), tag):
                spellings.setdefault(name.casefold(), Counter())[levels(name)[-1]] += count
        ranked = {
            key: sorted(counts, key=lambda s: (counts[s], s), reverse=True)
            for key, counts in spellings.items()
        }
        self.respelled = [names for names in ranked.values() if len(names) > 1]
        return {
            tag: SEPARATOR.join(ranked[name.casefold()][0] for name in (*ancestors(tag), tag))
            for tag in uses
        }

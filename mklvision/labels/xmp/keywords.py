"""A picture's keywords, and whose they are.

A photo program saves the keywords that its own database has, which may be older than the file. So
a tag of ours that is missing is a person's no only where the file shows that the program knew it.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from mklvision.labels.hierarchy import levels, nested, tidy
from mklvision.labels.xmp.embedded import Embedded
from mklvision.labels.xmp.marks import Added, Marks, short_hash, state_of
from mklvision.labels.xmp.packet import DIGIKAM, FLAT, LIGHTROOM, LISTS, Packet

_BOOKKEEPING = ("darktable", "_Digikam_Internal_Tags_", "_Digikam_root_tag_")
_YEAR_ONE = 62_135_596_800  # seconds before 1970, from which darktable 4 counts microseconds


@dataclass(frozen=True)
class Keywords:
    """What one packet says, or all those of a shot."""

    owners: frozenset[str] = frozenset()
    """The keywords that are not ours."""
    ours: dict[str, Added] = field(default_factory=dict)
    """Our tags that are there."""
    rejected: dict[str, Added] = field(default_factory=dict)
    """Our tags that the owner took out."""
    lost: dict[str, Added] = field(default_factory=dict)
    """Our tags that a stale save dropped."""
    deleted: frozenset[str] = frozenset()
    """The `short_hash` of what must stay out, though it is no answer: the owner's own keywords
    that they deleted, and our tags where it is unclear why they are gone."""

    @classmethod
    def joined(cls, parts: Collection[Keywords]) -> Keywords:
        """Join what the files of one shot say. Programs copy tags from one to another."""
        ours = {tag: added for part in parts for tag, added in part.ours.items()}
        rejected = {tag: added for part in parts for tag, added in part.rejected.items()}
        deleted = frozenset[str]().union(*(part.deleted for part in parts))
        owners = {tag for part in parts for tag in part.owners if short_hash(tag) not in deleted}
        owners -= {*ours, *rejected}
        # A file that has only a flat list holds a nested tag as its levels.
        owners -= {name for tag in owners for name in levels(tag)[1:]}
        kept = {tag: added for tag, added in ours.items() if tag not in rejected}
        return cls(frozenset(owners), kept, rejected, {}, deleted)

    def by(self, giver: str) -> list[str]:
        """Return our tags that the model gave, or a person."""
        return [tag for tag, added in self.ours.items() if added.by == giver]


def spellings(tag: str) -> list[tuple[str, str]]:
    """Return the (field, value) pairs that we write for a tag."""
    return [(LIGHTROOM, tag), (DIGIKAM, "/".join(levels(tag))), *((FLAT, n) for n in levels(tag))]


def rewritings(tag: str) -> list[list[str]]:
    """Return the tags that programs make of one.

    digiKam nests at a slash. darktable splits at commas, and may keep only the first piece.
    """
    wholes = dict.fromkeys([tag, nested(tag.split("/"))])
    pieces = [list(filter(None, map(tidy, whole.split(",")))) for whole in wholes if "," in whole]
    pieces += [each[:1] for each in pieces]
    return [[whole] for whole in wholes if whole] + list(filter(None, pieces))


def all_spellings(tag: str) -> set[tuple[str, str]]:
    """Return the (field, value) pairs that may stand for a tag after programs have saved it."""
    return {pair for tags in rewritings(tag) for each in tags for pair in spellings(each)}


def keywords_in(
    packet: Packet, written: Collection[str] = (), flat: Iterable[str] = ()
) -> Keywords:
    """Read a packet.

    Args:
        packet: A sidecar's, or that inside a picture.
        written: Tags that we know to have added, should their marks be lost.
        flat: The picture's keywords outside its XMP.
    """
    lists = {field: {tidy(value) for value in packet.values(field)} for field in LISTS}
    folded = {field: set(map(str.casefold, values)) for field, values in lists.items()}
    marks = Marks.of(packet)

    def is_in(field: str, tag: str) -> bool:
        # digiKam lists only the last level in `dc:subject`.
        values = ([dict(spellings(each))[field] for each in tags] for tags in rewritings(tag))
        return any(folded[field].issuperset(map(str.casefold, each)) for each in values)

    def is_there(tag: str) -> bool:
        """Each program edits only some of the lists, so a tag is gone once any has lost it."""
        return all(is_in(f, tag) or (f != FLAT and not lists[f]) for f in LISTS)

    # In digiKam's list, `AC/DC` is nested unless another list has it whole.
    whole = {"/".join(levels(t)): t for t in (*lists[FLAT], *lists[LIGHTROOM], *marks.added)}
    tags = lists[LIGHTROOM] | {whole.get(v) or nested(v.split("/")) for v in lists[DIGIKAM]}
    back = [t for t in tags | lists[FLAT] if marks.removed and short_hash(t) in marks.removed]
    unmarked = dict.fromkeys([*written, *back], Added("model", 0))
    ours = {tag: added for tag, added in (unmarked | marks.added).items() if is_there(tag)}
    ours_too = {*unmarked, *marks.added}
    forms = {each for tag in ours_too for tags in rewritings(tag) for each in tags}
    explained = {name for tag in tags | forms for name in levels(tag)}
    tags |= (lists[FLAT] | set(map(tidy, flat))) - explained
    forms = set(map(str.casefold, forms))
    owners = {
        t for t in tags if t and t.casefold() not in forms and levels(t)[0] not in _BOOKKEEPING
    }

    # darktable and Lightroom leave a deleted keyword in digiKam's list.
    by_darktable = bool(packet.values("darktable:xmp_version"))
    stale = {tag for tag in owners if not is_in(FLAT, tag) and (
        short_hash(tag) in marks.owner or (by_darktable and is_in(DIGIKAM, tag))
    )}  # fmt: skip
    owners -= stale
    deleted = marks.owner.union(map(short_hash, stale)) - set(map(short_hash, [*owners, *ours]))

    # The program knew all that we wrote before it imported the picture, or with a tag it kept.
    rejected, lost = {}, {}
    kept = [marks.added[tag].time for tag in ours if tag in marks.added]
    saved_for_another_reason = marks.state not in ("", state_of(packet))
    for tag, added in marks.added.items():
        if tag in ours:
            continue
        if 0 < added.time <= _imported(packet) or any(added.time <= time for time in kept):
            rejected[tag] = added
        elif saved_for_another_reason:
            lost[tag] = added
        elif not is_in(DIGIKAM, tag):  # only digiKam edits that, and it saved nothing else
            rejected[tag] = added
        else:
            deleted.add(short_hash(tag))
    return Keywords(frozenset(owners), ours, rejected, lost, frozenset(deleted))


def embedded_keywords(path: Path) -> Keywords:
    inside = Embedded.of(path)
    return keywords_in(inside.packet, flat=inside.flat)


def _imported(packet: Packet) -> float:
    """Return when darktable imported the picture, and so read its keywords; else -1."""
    stamp = next(filter(str.isdecimal, packet.values("darktable:import_timestamp")), "0")[:20]
    return int(stamp) / 1e6 - _YEAR_ONE if len(stamp) > 12 else int(stamp) or -1

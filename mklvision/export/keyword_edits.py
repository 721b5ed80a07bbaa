"""The changes to one packet's keywords that bring it in line with a picture's decisions."""

from collections.abc import Collection
from typing import NamedTuple

from mklvision.labels.hierarchy import implied_tags, innermost, match_tags, tidy
from mklvision.labels.xmp.keywords import Keywords, all_spellings, spellings
from mklvision.labels.xmp.marks import Added, Marks, short_hash, state_of, stored_marks
from mklvision.labels.xmp.packet import DIGIKAM, LISTS, Packet
from mklvision.model.annotation import Annotation

Value = tuple[str, str]
"""A field, and one of its values."""


class Edits(NamedTuple):
    remove: list[Value]
    add: list[Value]
    tags_in: list[str]
    tags_out: list[str]
    marks: Marks

    @property
    def changes_keywords(self) -> bool:
        """If not, only our marks change."""
        return any(field in LISTS for field, _ in (*self.remove, *self.add))


def plan_edits(
    packet: Packet, own: Keywords, shot: Keywords, annotation: Annotation, now: float,
    copied: Collection[Value] = (), embedded: bool = False,
) -> Edits | None:  # fmt: skip
    """Return the changes, or None if the packet is right as it is.

    Args:
        packet: A sidecar's, or that inside a picture.
        own: Its keywords.
        shot: Those of all the picture's files together.
        annotation: Each yes is added, and each tag of ours that is a no is taken out.
        now: The time to mark new tags with.
        copied: What we put into the packet earlier.
        embedded: Whether the packet is inside a picture.
    """
    old = Marks.of(packet)
    known = match_tags([*own.ours, *own.lost], map(tidy, annotation.decisions))
    decisions = {tidy(tag): decision for tag, decision in annotation.decisions.items()}
    givers = {tidy(tag): annotation.giver(tag) for tag in annotation.tags}
    added: dict[str, Added] = {}
    for tag, mark in own.ours.items():
        if tag not in known and short_hash(tag) not in old.removed:  # another model's
            added[tag] = mark
        elif tag in known and decisions[known[tag]] == "yes":
            added[tag] = mark._replace(by=givers[known[tag]])
        elif tag in known and decisions[known[tag]] == "review" and tag in old.added:
            added[tag] = mark._replace(by="model")

    there = {tag.casefold() for tag in implied_tags([*shot.owners, *added])}
    allowed = [
        tag
        for tag, by in givers.items()
        if tag and (by == "person" or shot.deleted.isdisjoint(map(short_hash, implied_tags([tag]))))
    ]
    fresh = {t: givers[t] for t in sorted(innermost(allowed)) if t.casefold() not in there}
    fresh |= {tag: mark.by for tag, mark in own.lost.items() if tag not in known}
    added |= {tag: Added(by, round(now, 6)) for tag, by in fresh.items()}
    if added == old.added and own.ours.keys() <= added.keys():
        return None

    # A sidecar with no keywords hides the picture's own. In one that has some, they were deleted.
    is_blank = not embedded and not any(map(packet.values, (*LISTS, "darktable:xmp_version")))
    owners = sorted(shot.owners if is_blank and not stored_marks(packet) else own.owners)
    owners = [tag for tag in owners if short_hash(tag) not in shot.deleted]
    gone = {*own.ours, *old.added} - set(added)
    out = sorted(gone & set(own.ours))
    marks = Marks(
        added,
        (set(own.deleted) | set(map(short_hash, owners))) - set(map(short_hash, added)),
        old.removed.union(map(short_hash, out)) - set(map(short_hash, added)),
        state_of(packet),
    )
    wanted = [pair for tag in (*owners, *fresh) for pair in spellings(tag)]
    needed = {pair for tag in (*own.owners, *added) for pair in all_spellings(tag)}
    unwanted = {pair for tag in gone for pair in all_spellings(tag)}
    unwanted |= {(f, v) for f, v in copied if f == DIGIKAM}  # of keywords that were deleted since
    new_marks, old_marks = marks.values(embedded), stored_marks(packet)
    return Edits(
        values_among(packet, unwanted - needed - set(wanted))
        + [pair for pair in old_marks if pair not in new_marks],
        [(f, v) for f, v in dict.fromkeys(wanted) if v not in map(tidy, packet.values(f))]
        + [pair for pair in new_marks if pair not in old_marks],
        list(fresh),
        out,
        marks,
    )


def values_among(packet: Packet, values: Collection[Value]) -> list[Value]:
    """Return the packet's keywords that are among `values`, as the packet spells them."""
    return [(f, value) for f in LISTS for value in packet.values(f) if (f, tidy(value)) in values]

"""The notes that we leave beside the keywords, which say whose each one is. See docs/formats.md.

They travel with the file, so they hold after a move, and on another machine.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from mklvision.base.cache import key_of
from mklvision.labels.xmp.packet import Packet

MODEL_TAGS, LOG = "mklvision:ModelTags", "mklvision:Log"
RELATION = "dc:relation"
"""Holds both inside a picture, where ExifTool writes only the fields that it knows."""

_PREFIXES = {MODEL_TAGS: "mklvision:model-tag:", LOG: "mklvision:log:"}
_ENTRY = re.compile(r"(model|person) (\d+\.\d+) (.+)|(owner|removed|state) (\w+)")
_STATE = (
    *("xmp:Rating", "xmp:Label", "digiKam:ColorLabel", "digiKam:PickLabel", "dc:title"),
    *("dc:description", "darktable:colorlabels", "darktable:history_end"),
)


class Added(NamedTuple):
    by: str
    """model or person."""
    time: float
    """When we wrote it; 0 if that is not known."""


@dataclass
class Marks:
    added: dict[str, Added] = field(default_factory=dict)
    """The tags that we wrote."""
    owner: set[str] = field(default_factory=set)
    """The `short_hash` of each keyword that is the owner's to keep or to delete."""
    removed: set[str] = field(default_factory=set)
    """The `short_hash` of each tag that we took out, which a stale save may bring back."""
    state: str = ""
    """The `state_of` the packet when we wrote it."""

    @classmethod
    def of(cls, packet: Packet) -> Self:
        marks = cls({tag: Added("model", 0) for _, _, tag in _stored(packet, MODEL_TAGS)})
        for entry in filter(None, (_ENTRY.fullmatch(text) for _, _, text in _stored(packet, LOG))):
            by, when, tag, kind, value = entry.groups()
            if by:
                marks.added[tag] = Added(by, float(when))
            elif kind == "state":
                marks.state = value
            else:
                (marks.owner if kind == "owner" else marks.removed).add(value)
        return marks

    def values(self, embedded: bool) -> list[tuple[str, str]]:
        """Return the (field, value) pairs that store these marks, in a picture or in a sidecar."""
        values = [(MODEL_TAGS, tag) for tag, (by, _) in self.added.items() if by == "model"]
        values += [(LOG, f"{by} {when:.6f} {tag}") for tag, (by, when) in self.added.items()]
        for kind, hashes in (("owner", self.owner), ("removed", self.removed)):
            values += [(LOG, f"{kind} {value}") for value in sorted(hashes)]
        values += [(LOG, f"state {self.state}")] * bool(values and self.state)
        return [(RELATION, _PREFIXES[f] + v) for f, v in values] if embedded else values


def stored_marks(packet: Packet) -> list[tuple[str, str]]:
    """Return the (field, value) pairs of all our marks in a packet."""
    return [(field, value) for kind in _PREFIXES for field, value, _ in _stored(packet, kind)]


def short_hash(tag: str) -> str:
    """Stand for a tag without naming it: a search of the files must not find what was deleted."""
    return key_of(tag.casefold())[:8]


def state_of(packet: Packet) -> str:
    """Return a hash of what people change in a photo program besides keywords, such as stars."""
    values = [[value for value in packet.values(field) if value != "0"] for field in _STATE]
    return key_of(values)[:8]


def _stored(packet: Packet, kind: str) -> list[tuple[str, str, str]]:
    """Return each mark of a kind as (field, value, text)."""
    inside = [value for value in packet.values(RELATION) if value.startswith(_PREFIXES[kind])]
    return [(kind, value, value) for value in packet.values(kind)] + [
        (RELATION, value, value.removeprefix(_PREFIXES[kind])) for value in inside
    ]

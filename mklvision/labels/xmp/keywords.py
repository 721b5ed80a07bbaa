"""A picture's keywords, and who gave them."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from PIL import ExifTags, Image, IptcImagePlugin

from mklvision.base.documents import decode, read_bytes
from mklvision.base.errors import MklvisionError
from mklvision.base.records import place_key
from mklvision.labels.hierarchy import ancestors, levels, nested, tidy
from mklvision.labels.xmp.packet import (
    DIGIKAM,
    FLAT,
    LIGHTROOM,
    OURS,
    RELATION,
    RELATION_PREFIX,
    Packet,
)
from mklvision.pictures.decoding import opened
from mklvision.pictures.raw import is_raw

_IPTC_KEYWORDS = (2, 25)
_BOOKKEEPING = ("darktable", "_Digikam_Internal_Tags_", "_Digikam_root_tag_")


class Keywords(NamedTuple):
    by_people: frozenset[str] = frozenset()
    by_model: frozenset[str] = frozenset()
    removed: frozenset[str] = frozenset()
    """A model added them, and the owner took them out."""

    @classmethod
    def joined(cls, parts: Iterable["Keywords"]) -> "Keywords":
        """Join what the files of one shot say. Programs copy tags from one to another."""
        people, model, removed = (
            frozenset().union(*sets) for sets in zip(cls(), *parts, strict=True)
        )
        ours = model | removed
        # A file that has only a flat list holds a nested tag as its levels.
        inner = {name for tag in people - ours for name in levels(tag)[1:]}
        return cls(people - ours - inner, model - removed, removed)

    def has(self, tag: str) -> bool:
        """Tell whether the picture has this tag or a child of it, in any letter case."""
        given = self.by_people | self.by_model
        return tag.casefold() in {n.casefold() for t in given for n in (t, *ancestors(t))}

    def refuses(self, tag: str) -> bool:
        return not self.removed.isdisjoint([tag, *ancestors(tag)])


def spellings(tag: str) -> list[tuple[str, str]]:
    """Return the (field, value) pairs that stand for a tag."""
    return [(LIGHTROOM, tag), (DIGIKAM, "/".join(levels(tag))), *((FLAT, n) for n in levels(tag))]


def keywords_in(
    packet: Packet, written: Collection[str] = (), flat: Iterable[str] = ()
) -> Keywords:
    """Read a packet. `written` are tags that we know to have added, should its mark be lost."""
    fields = {
        field: {tidy(v) for v in packet.values(field)} for field in (FLAT, LIGHTROOM, DIGIKAM)
    }
    marks = [v for v in packet.values(RELATION) if v.startswith(RELATION_PREFIX)]
    marked = {*packet.values(OURS), *(mark.removeprefix(RELATION_PREFIX) for mark in marks)}
    ours = marked | set(written)

    # In digiKam's list, `AC/DC` is nested unless another list has it whole.
    whole = {"/".join(levels(tag)): tag for tag in (*fields[FLAT], *fields[LIGHTROOM], *ours)}
    tags = fields[LIGHTROOM] | {whole.get(v) or nested(v.split("/")) for v in fields[DIGIKAM]}
    explained = {name for tag in tags | ours for name in levels(tag)}
    tags |= (fields[FLAT] | set(map(tidy, flat))) - explained

    # Each program edits only some of the lists, so a tag is gone once any of them has lost it.
    def is_there(tag: str) -> bool:
        return all(v in fields[f] or (f != FLAT and not fields[f]) for f, v in spellings(tag))

    there = set(filter(is_there, ours))
    people = {tag for tag in tags - ours if tag and levels(tag)[0] not in _BOOKKEEPING}
    # With no mark, a missing tag may as well mean that an older file was put back.
    return Keywords(frozenset(people), frozenset(there), frozenset(marked - there))


def sidecar_keywords(path: Path, written: Mapping[bytes, list[str]]) -> Keywords:
    try:
        return keywords_in(Packet(read_bytes(path), path), written.get(place_key(path), ()))
    except OSError as error:
        raise MklvisionError(f"{path} cannot be read: {error.strerror}.") from error


def embedded_keywords(path: Path) -> Keywords:
    """Return the keywords inside a picture file: XMP, IPTC and Windows' own."""
    data, flat = None, []
    with suppress(Exception):  # what cannot be read is reported when its pixels are needed
        if path.suffix.lower() == ".dng":
            with path.open("rb") as file:
                exif = Image.Exif()
                exif.load_from_fp(file)
                data = exif.get(ExifTags.Base.XMLPacket)
        elif not is_raw(path.name):  # the others are never written to
            with opened(path) as image:
                data = image.info.get("xmp")
                flat += _windows_keywords(image)
                flat += _iptc_keywords(image)
    try:
        packet = Packet(bytes(data or b"").strip(b"\0"), path)
    except (MklvisionError, TypeError):
        packet = Packet(None, path)
    return keywords_in(packet, flat=flat)


def _windows_keywords(image: Image.Image) -> list[str]:
    if "exif" not in image.info and image.format != "TIFF":  # asking would decode a PNG
        return []
    return bytes(image.getexif().get(ExifTags.Base.XPKeywords, b"")).decode("utf-16-le").split(";")


def _iptc_keywords(image: Any) -> list[str]:
    values = (IptcImagePlugin.getiptcinfo(image) or {}).get(_IPTC_KEYWORDS) or []
    return [decode(value) for value in ([values] if isinstance(values, bytes) else values)]

"""The metadata inside a picture file: XMP, IPTC and EXIF."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

from PIL import ExifTags, Image, IptcImagePlugin

from mklvision.base.documents import decode
from mklvision.base.errors import MklvisionError
from mklvision.labels.xmp.marks import stored_marks
from mklvision.labels.xmp.packet import FLAT, Packet
from mklvision.pictures.decoding import opened
from mklvision.pictures.raw import is_raw

_IPTC_KEYWORDS = (2, 25)
# What a new sidecar must repeat, as photo programs then read the sidecar instead of the picture.
_DESCRIBING = re.compile(
    r"(dc|xmpRights|Iptc4xmp\w+|plus|cc|mwg-rs):.*|(xmp|MicrosoftPhoto):(Rating|Label)"
    r"|digiKam:(Color|Pick)Label|darktable:colorlabels"
    r"|photoshop:(Headline|Credit|Source|Instructions|City|State|Country|CaptionWriter)"
)
_OLDER_FIELDS = {  # the XMP field, with its kind of list, IPTC's number and EXIF's
    "dc:description": ("Alt", 120, ExifTags.Base.ImageDescription),
    "dc:title": ("Alt", 5, None),
    "dc:rights": ("Alt", 116, ExifTags.Base.Copyright),
    "dc:creator": ("Seq", 80, ExifTags.Base.Artist),
    "xmp:Rating": (None, None, ExifTags.Base.Rating),
}


class Embedded(NamedTuple):
    packet: Packet
    flat: list[str]
    """IPTC's keywords, and Windows' own."""
    older: dict[str, str]
    """What IPTC and EXIF have of `_OLDER_FIELDS`."""

    @classmethod
    def of(cls, path: Path) -> Self:
        """What cannot be read is left out. It is reported when the picture's pixels are needed."""
        data, flat, older = None, list[str](), dict[str, str]()
        with suppress(Exception):
            if is_raw(path.name):  # most are TIFF files
                with path.open("rb") as file:
                    (exif := Image.Exif()).load_from_fp(file)
                    data, older = exif.get(ExifTags.Base.XMLPacket), _older_fields({}, exif)
            else:
                with opened(path) as image:
                    data = image.info.get("xmp")
                    has_exif = "exif" in image.info or image.format == "TIFF"  # or a PNG is decoded
                    exif = image.getexif() if has_exif else Image.Exif()
                    windows = bytes(exif.get(ExifTags.Base.XPKeywords, b""))
                    flat += windows.decode("utf-16-le").split(";")
                    iptc = IptcImagePlugin.getiptcinfo(cast(Any, image)) or {}
                    flat += _texts(iptc.get(_IPTC_KEYWORDS))
                    older = _older_fields(iptc, exif)
        try:
            packet = Packet(bytes(data or b"").strip(b"\0"), path)
        except MklvisionError, TypeError:
            packet = Packet(None, path)
        return cls(packet, flat, older)

    def copy_to(self, sidecar: Packet) -> None:
        """Give a new sidecar the picture's rating, label, caption, rights and the like."""
        sidecar.copy_from(
            self.packet,
            lambda field: bool(_DESCRIBING.fullmatch(field)) and field not in (FLAT, "dc:format"),
        )
        for field, value in stored_marks(sidecar):
            sidecar.remove(field, value)
        for field, value in self.older.items():
            if not sidecar.values(field):
                sidecar.set(field, value, _OLDER_FIELDS[field][0])


def _older_fields(iptc: Mapping[tuple[int, int], Any], exif: Image.Exif) -> dict[str, str]:
    found = {}
    for field, (_, number, exif_tag) in _OLDER_FIELDS.items():
        value = exif.get(exif_tag) if exif_tag else None
        # Pillow reads EXIF's text as Latin-1, whatever it is.
        in_exif = value.encode("latin-1") if isinstance(value, str) else value
        texts = _texts(iptc.get((2, number or -1))) or _texts(in_exif)
        if texts and (text := re.sub(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]", " ", texts[0]).strip()):
            found[field] = text
    return found


def _texts(value: Any) -> list[str]:
    values = value if isinstance(value, list) else [] if value is None else [value]
    return [decode(each) if isinstance(each, bytes) else str(each) for each in values]

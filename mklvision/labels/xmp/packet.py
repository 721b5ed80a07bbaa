"""An XMP packet, whose lists can be read and changed. All else in it is passed through."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

from lxml import etree

from mklvision.base.documents import Element, parse_xml
from mklvision.base.errors import MklvisionError

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "plus": "http://ns.useplus.org/ldf/xmp/1.0/",
    "cc": "http://creativecommons.org/ns#",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0/",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "darktable": "http://darktable.sf.net/",
    "mklvision": "urn:mklvision:xmp:1.0/",
}
_PREFIXES = {namespace: prefix for prefix, namespace in _NAMESPACES.items()}

FLAT, LIGHTROOM, DIGIKAM = "dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList"
LISTS = (FLAT, LIGHTROOM, DIGIKAM)

_EMPTY = f"""<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{_RDF[1:-1]}">
 </rdf:RDF>
</x:xmpmeta>
""".encode()


class Packet:
    def __init__(self, data: bytes | None, path: Path) -> None:
        """With no data, it is a new packet. `path` is for messages."""
        data = data if data and data.strip() else _EMPTY
        root = parse_xml(data, path)
        self._declared = data.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<?xml")
        self._tree = root.getroottree()
        if (rdf := next(root.iter(_RDF + "RDF"), None)) is None:
            raise MklvisionError(f"{path} is not an XMP file. Remove it, or write it again.")
        self._rdf = rdf

    def values(self, field: str) -> list[str]:
        texts = [description.get(_qualified(field)) for description in self._rdf]
        for element in self._elements(field):
            items = list(element.iter(_RDF + "li")) or [element]
            texts += [item.findtext(f".//{_RDF}value") or item.text for item in items]
        return [text.strip() for text in texts if text and text.strip()]

    def add(self, field: str, value: str) -> None:
        _append(self._container(field), _RDF + "li").text = value

    def set(self, field: str, value: str, kind: str | None = None) -> None:
        """Add a field that holds one value: as text, or in a list of the `kind` Alt or Seq."""
        element = _append(self._home(field), _qualified(field))
        if kind is not None:
            element = _append(_append(element, _RDF + kind), _RDF + "li")
        if kind == "Alt":
            element.set("{http://www.w3.org/XML/1998/namespace}lang", "x-default")
        element.text = value

    def copy_from(self, other: Packet, is_wanted: Callable[[str], bool]) -> None:
        """Add those fields of another packet that are wanted, by names such as xmp:Rating."""
        for description in other._rdf:
            fields: list[tuple[Any, Any]] = [
                *description.items(),
                *((e.tag, e) for e in description),
            ]
            for name, value in fields:
                namespace, _, local = str(name).lstrip("{").partition("}")
                if namespace in _PREFIXES and is_wanted(field := f"{_PREFIXES[namespace]}:{local}"):
                    if isinstance(value, str):
                        self._home(field).set(name, value)
                    else:
                        self._home(field).append(deepcopy(value))

    def remove(self, field: str, value: str) -> None:
        """Take a value out, and with it every element that this leaves empty."""
        for element in self._elements(field):
            for item in list(element.iter(_RDF + "li")):
                if (item.text or "").strip() == value:
                    _detach(item, self._rdf)

    @property
    def is_empty(self) -> bool:
        """Whether it has no value. Programs leave lists behind that they have emptied."""
        return not any(
            (element.text or "").strip() or set(element.attrib) - {_RDF + "about"}
            for element in self._rdf.iterdescendants("{*}*")
        )

    def to_bytes(self) -> bytes:
        return etree.tostring(self._tree, encoding="UTF-8", xml_declaration=self._declared) + b"\n"

    def _elements(self, field: str) -> list[Element]:
        return self._rdf.findall(f"*/{_qualified(field)}")

    def _home(self, field: str) -> Element:
        """Return the description that a field belongs in."""
        prefix, descriptions = field.partition(":")[0], self._rdf.findall(_RDF + "Description")
        home = next((d for d in descriptions if _NAMESPACES[prefix] in d.nsmap.values()), None)
        if home is None:
            # Every description in a packet must be about the same thing.
            about = descriptions[0].get(_RDF + "about", "") if descriptions else ""
            home = _append(self._rdf, _RDF + "Description", {prefix: _NAMESPACES[prefix]})
            home.set(_RDF + "about", about)
        return home

    def _container(self, field: str) -> Element:
        name = _qualified(field)
        elements = self._elements(field)
        if elements and len(elements[0]):
            return elements[0].find("*")  # type: ignore[return-value]
        descriptions, home = self._rdf.findall(_RDF + "Description"), self._home(field)
        # Some programs write a single value without its list, or as an attribute.
        single = self.values(field)
        for description in descriptions:
            description.attrib.pop(name, "")
        element = elements[0] if elements else _append(home, name)
        element.text = None
        container = _append(element, _RDF + ("Seq" if field == DIGIKAM else "Bag"))
        for value in single:
            _append(container, _RDF + "li").text = value
        return container


def _qualified(field: str) -> str:
    prefix, _, name = field.partition(":")
    return f"{{{_NAMESPACES[prefix]}}}{name}"


def _append(parent: Element, name: str, namespaces: dict[str, str] | None = None) -> Element:
    """Add a last child, on a line of its own."""
    indent = "\n" + " " * sum(1 for _ in parent.iterancestors())
    if len(parent):
        parent[-1].tail = indent + " "
    else:
        parent.text = indent + " "
    child = etree.SubElement(parent, name, nsmap=namespaces)
    child.tail = indent
    return child


def _detach(element: Element, rdf: Element) -> None:
    parent, previous = element.getparent(), element.getprevious()
    assert parent is not None
    if previous is not None:
        previous.tail = element.tail
    parent.remove(element)
    if parent is not rdf and _holds_nothing(parent):
        _detach(parent, rdf)


def _holds_nothing(element: Element) -> bool:
    return not len(element) and set(element.attrib) <= {_RDF + "about"}

"""The names of tags, and their nesting: `animal|dog` is a child of `animal`, and implies it."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

SEPARATOR = "|"
"""Lightroom's and darktable's own, which neither allows inside a keyword."""

_BLANKS = re.compile("[\\s\x00-\x1f\x7f\u200b\ufeff\ufffe\uffff]+")


def nested(parts: Iterable[str]) -> str:
    """Return the tag with these levels, tidied. macOS spells accents in another Unicode form."""
    tidied = (_BLANKS.sub(" ", unicodedata.normalize("NFC", part)).strip() for part in parts)
    # A folder's name may hold bytes that are no text, which no file or database would take.
    return SEPARATOR.join(filter(None, tidied)).encode(errors="backslashreplace").decode()


@lru_cache(maxsize=2**16)
def tidy(tag: str) -> str:
    return nested(levels(tag))


def levels(tag: str) -> list[str]:
    return tag.split(SEPARATOR)


def ancestors(tag: str) -> list[str]:
    """Return the tags that this one implies, outermost first."""
    parts = levels(tag)
    return [SEPARATOR.join(parts[:depth]) for depth in range(1, len(parts))]


def lineage(tags: Sequence[str]) -> list[tuple[int, int]]:
    """Return the positions (descendant, ancestor) of all such pairs among `tags`."""
    places = {tag: t for t, tag in enumerate(tags)}
    return [(t, places[a]) for tag, t in places.items() for a in ancestors(tag) if a in places]


def match_tags(tags: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Return the `known` spelling of each tag that has one: its own, or one in another case."""
    tags, known = list(tags), set(known)
    spare = {tidy(name).casefold(): name for name in sorted(known - set(tags))}
    matches = {tag: tag if tag in known else spare.pop(tidy(tag).casefold(), "") for tag in tags}
    return {tag: name for tag, name in matches.items() if name}

"""The names of tags, and their nesting: `animal|dog` is a child of `animal`, and implies it."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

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


def with_parents[Ordered: Any](
    values: Mapping[str, Ordered], larger: Callable[[Ordered, Ordered], Ordered] = max
) -> dict[str, Ordered]:
    """Let each child imply its parents: every ancestor gets at least its descendants' values."""
    raised = dict(values)
    for tag, value in values.items():
        for parent in ancestors(tag):
            raised[parent] = larger(raised[parent], value) if parent in raised else value
    return raised


def implied_tags(tags: Iterable[str]) -> set[str]:
    """Return these tags and all their ancestors."""
    return set(with_parents(dict.fromkeys(tags, True)))


def raise_parents[Array: NDArray[Any]](values: Array, tags: Sequence[str]) -> Array:
    """Return `with_parents` for an array that has a column for each of `tags`."""
    if not any(SEPARATOR in tag for tag in tags):
        return values
    columns = with_parents({tag: values[..., t] for t, tag in enumerate(tags)}, np.maximum)
    return cast(Array, np.stack([columns[tag] for tag in tags], axis=-1))


def innermost(tags: Collection[str]) -> list[str]:
    """Return the tags that no other of them implies."""
    parents = {parent for tag in tags for parent in ancestors(tag)}
    return [tag for tag in tags if tag not in parents]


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

"""Nested tags. `animal|dog` is the child of `animal`, and implies it."""

SEPARATOR = "|"
"""Lightroom's and darktable's own, which neither allows inside a keyword."""


def ancestors(tag: str) -> list[str]:
    """Return the tags that this one implies, outermost first."""
    parts = tag.split(SEPARATOR)
    return [SEPARATOR.join(parts[:depth]) for depth in range(1, len(parts))]

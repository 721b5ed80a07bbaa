"""Phrases that messages share."""


def counted(count: int, noun: str) -> str:
    """Return a phrase such as "1 answer" or "2,000 answers"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"

"""How long jobs report their progress, without knowing who shows it."""

from collections.abc import Iterable
from typing import Protocol


class Progress(Protocol):
    def __call__[Item](
        self, items: Iterable[Item], description: str, total: int, /
    ) -> Iterable[Item]:
        """Pass `items` through, noting each."""


def silent[Item](items: Iterable[Item], description: str, total: int, /) -> Iterable[Item]:
    return items

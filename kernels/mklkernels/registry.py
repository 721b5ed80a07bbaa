"""Tables of parts by name, which other packages extend through entry points."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


class Registry[Part](Mapping[str, Part]):
    """The built-in parts, then those of an entry point group, each imported when it is named."""

    def __init__(
        self, group: str, built_in: dict[str, Part], adopt: Callable[[Any, str], Part]
    ) -> None:
        """`adopt` makes a part of what an entry point names, given its package's version."""
        self._group, self._parts, self._adopt = group, built_in, adopt

    @cached_property
    def _offered(self) -> dict[str, EntryPoint]:
        from importlib.metadata import entry_points  # slow, and built-in names do without it

        return {point.name: point for point in entry_points(group=self._group)}

    def __getitem__(self, name: str) -> Part:
        if name not in self._parts:
            point = self._offered[name]
            try:
                part = self._adopt(point.load(), getattr(point.dist, "version", ""))
            except Exception as error:  # another package's code may raise anything
                raise ValueError(
                    f"{name!r} comes from {point.value}, which cannot be used ({error}). "
                    "Repair or reinstall that package"
                ) from error
            self._parts[name] = part
        return self._parts[name]

    def __contains__(self, name: object) -> bool:
        return name in self._parts or name in self._offered

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self._parts, *self._offered]))

    def __len__(self) -> int:
        return len(list(iter(self)))

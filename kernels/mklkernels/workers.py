"""Handing work to other machines, without knowing what runs them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

from mklkernels.parallel import on_all_cores


class ShardLost(Exception):
    """A worker died with a solver's state. Its rows are on another one by now."""


class Shard(Protocol):
    """Some rows of the features, which stay on one worker."""

    rows: slice

    def open(self, make: Callable[[Any], Any]) -> Callable[..., Callable[[], Any]]:
        """Have `make(features)` live on that worker.

        What is returned takes a method's name and arguments, and returns what waits for its result.
        """


class Workers(Protocol):
    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield `function(item)` in order. Only what it returns comes back."""

    def outgrown_by(self, size: int) -> bool:
        """Tell whether so many bytes are too much for one worker."""

    def shard(self, features: Any) -> Sequence[Shard]:
        """Deal the rows of `Features` out to workers."""


_current = ContextVar[Workers | None]("workers", default=None)


def current_workers() -> Workers | None:
    return _current.get()


@contextmanager
def using(workers: Workers | None) -> Iterator[None]:
    """Let `spread` use these workers, in this thread."""
    token = _current.set(workers)
    try:
        yield
    finally:
        _current.reset(token)


def spread[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    locally: Callable[[Any, Any], Iterator[Any]] = on_all_cores,
) -> Iterator[Result]:
    """Map on the current workers, or with none `locally`."""
    workers = current_workers()
    return locally(function, items) if workers is None else workers.map(function, items)

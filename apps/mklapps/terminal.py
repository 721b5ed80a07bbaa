"""Progress bars and notices, on stderr. Names from users are printed as text, never as markup."""

import logging
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(stderr=True, markup=False, emoji=False, highlight=False)

_CONTROL = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}


def printable(text: str) -> str:
    """Spell out the control characters in a name, which a terminal would otherwise obey."""
    return text.translate(_CONTROL)


def say(message: str, style: str | None = None) -> None:
    stderr.print(printable(message), style=style, soft_wrap=True)


def show_progress[Item](items: Iterable[Item], description: str, total: int, /) -> Iterator[Item]:
    columns = TextColumn(f"{description:22}"), BarColumn(), MofNCompleteColumn()
    remaining = TimeRemainingColumn(elapsed_when_finished=True)
    with Progress(
        *columns, remaining, console=stderr, redirect_stdout=False, refresh_per_second=4
    ) as bar:
        yield from bar.track(items, total)


def show_notices() -> None:
    logger = logging.getLogger("mklvision")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Notices()]
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), "yellow" if record.levelno >= logging.WARNING else None)

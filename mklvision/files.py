"""Checking paths, and writing a file so that a failed run leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mklvision.errors import MklvisionError

PathLike = str | os.PathLike[str]


def check_exists(path: Path) -> None:
    if not path.exists():
        raise MklvisionError(f"{path} does not exist. Check the path.")


def check_writable(path: Path) -> None:
    """Refuse an impossible output before the work for it starts."""
    if path.is_dir():
        raise MklvisionError(f"{path} is a folder. Name a file to write.")
    if not path.parent.is_dir():
        raise MklvisionError(f"The folder {path.parent} does not exist. Create it first.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise MklvisionError(f"{path} may not be written. Choose another place.")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` only if the block succeeds."""
    check_writable(Path(path))
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device has no old content
        yield Path(path)
        return
    target = Path(path).resolve()
    temporary = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)

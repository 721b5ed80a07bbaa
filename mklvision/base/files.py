"""Checking paths, and writing a file so that a failed run leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from mklvision.base.errors import MklvisionError
from mklvision.base.remote import is_remote, shown

PathLike = str | os.PathLike[str]


def check_exists(path: Path) -> None:
    _check_local(path)
    if not path.exists():
        raise MklvisionError(f"{path} does not exist. Check the path.")


def check_writable(path: Path) -> None:
    """Refuse an impossible output before the work for it starts."""
    _check_local(path)
    if path.is_dir():
        raise MklvisionError(f"{path} is a folder. Name a file to write.")
    if not path.parent.is_dir():
        raise MklvisionError(f"The folder {path.parent} does not exist. Create it first.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise MklvisionError(f"{path} may not be written. Choose another place.")


def _check_local(path: Path) -> None:
    if is_remote(path):
        raise MklvisionError(f"{shown(path)} is in a store, but this needs a local path. Give one.")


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


def data_folder() -> Path:
    moved = os.environ.get("MKLVISION_DATA")
    return Path(moved).expanduser() if moved else platformdirs.user_data_path("mklvision", False)

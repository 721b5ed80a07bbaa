"""Files in an S3-compatible store. As a `Path`, `s3://bucket/key` has the first part `s3:`."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from mklvision.base.errors import MklvisionError

SETTINGS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_REGION", "AWS_DEFAULT_REGION")
"""The variables that say where the store is. They hold no secret."""

_SCHEME = "s3:"


def is_remote(path: object) -> bool:
    return isinstance(path, Path) and path.parts[:1] == (_SCHEME,)


def shown(path: object) -> str:
    """Return a path as people write it."""
    return f"{_SCHEME}//{_key(path)}" if isinstance(path, Path) and is_remote(path) else str(path)


def absolute(path: Path) -> Path:
    return path if is_remote(path) else path.absolute()


def read_remote(path: Path) -> bytes:
    with _store(path).open_input_stream(_key(path), compression=None) as file:
        return bytes(file.read())


def remote_signature(path: Path) -> tuple[int, int, int]:
    if not (info := _store(path).get_file_info(_key(path))).is_file:
        raise FileNotFoundError(2, "There is no such object")
    return info.size, info.mtime_ns, 0


def is_remote_folder(path: Path) -> bool:
    """Tell a folder from a file. Anything else is an error."""
    with _explained(path):
        kind = _store(path).get_file_info(_key(path)).type.name
    if kind == "NotFound":
        raise MklvisionError(f"{shown(path)} does not exist. Check the address.")
    return bool(kind == "Directory")


def list_remote(folder: Path) -> list[tuple[Path, bool]]:
    """Return what a folder holds, sorted, and whether each is a folder."""
    from pyarrow.fs import FileSelector

    with _explained(folder):
        found = _store(folder).get_file_info(FileSelector(_key(folder)))
    named = sorted((info.base_name, not info.is_file) for info in found)
    return [(folder / name, inner) for name, inner in named if name.strip(".") and "\\" not in name]


@contextmanager
def stand_ins() -> Iterator[StandIns]:
    """Yield a scratch folder that mirrors the store. Errors then name the store's own paths."""
    with tempfile.TemporaryDirectory(prefix="mklvision-") as folder:
        mirror = StandIns(Path(folder))
        try:
            yield mirror
        except MklvisionError as error:
            raise type(error)(mirror.renamed(str(error))) from None


class StandIns:
    def __init__(self, root: Path) -> None:
        self._root = root

    def local(self, path: Path) -> Path:
        return self._root.joinpath(*path.parts[1:]) if is_remote(path) else path

    def remote(self, path: Path) -> Path:
        inside = path.is_relative_to(self._root)
        return Path(_SCHEME, path.relative_to(self._root)) if inside else path

    def renamed(self, text: str) -> str:
        return text.replace(f"{self._root}{os.sep}", f"{_SCHEME}//")

    def add(self, path: Path, copied: bool) -> None:
        """Make a copy of a file, or an empty file of its name."""
        (own := self.local(path)).parent.mkdir(parents=True, exist_ok=True)
        with _explained(path):
            content = read_remote(path) if copied else b""
        own.write_bytes(content)


def _key(path: Path) -> str:
    return "/".join(path.parts[1:])


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise MklvisionError(
            f"{shown(path)} cannot be read ({error}). Check AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID "
            "and AWS_SECRET_ACCESS_KEY."
        ) from None


def _store(path: Path) -> Any:
    if len(path.parts) < 2 or ".." in path.parts:
        raise ValueError("it names no bucket and key")
    own, endpoint, region, usual = map(os.environ.get, SETTINGS)
    return _connect(path.parts[1], own or endpoint, region or usual, os.getenv("AWS_ACCESS_KEY_ID"))


@lru_cache(16)
def _connect(bucket: str, endpoint: str | None, region: str | None, user: str | None) -> Any:
    if endpoint:  # the store is not Amazon's, so its library need not ask Amazon who we are
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    from pyarrow.fs import S3FileSystem, resolve_s3_region

    region = region or ("us-east-1" if endpoint else resolve_s3_region(bucket))
    return S3FileSystem(endpoint_override=endpoint, region=region, connect_timeout=5)

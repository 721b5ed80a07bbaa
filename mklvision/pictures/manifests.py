"""The hidden list in a folder of the files that `locate` wrote there, with their checksums."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mklvision.base.files import replacing


def manifest_name(kind: str) -> str:
    return f".mklvision-{kind}"


def read_manifest(manifest: Path) -> set[tuple[str, str]]:
    """Return its pairs of a path from the folder and a checksum; none if it is gone or damaged."""
    with suppress(OSError, TypeError, ValueError):
        return {(str(name), str(checksum)) for name, checksum in json.loads(manifest.read_bytes())}
    return set()


def write_manifest(manifest: Path, files: Iterable[tuple[str, str]]) -> None:
    with replacing(manifest) as temporary:
        temporary.write_text(json.dumps(list(files)), "ascii")

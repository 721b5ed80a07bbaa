"""A folder with a file for each picture. It takes a run's files only once the run has succeeded.

A hidden list in it holds their checksums, which tell them from a person's files at the next run.
"""

import json
import os
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, count, takewhile
from pathlib import Path

from mklvision.base.errors import MklvisionError
from mklvision.base.files import check_writable, replacing
from mklvision.base.remote import is_remote
from mklvision.export.recording import file_checksum
from mklvision.model.located import Located
from mklvision.pictures.finding import walk


class Staged:
    """A run's files. They wait under numbers, as their names depend on all the pictures' paths."""

    def __init__(self, folder: Path) -> None:
        self._files = (folder / str(number) for number in count())
        self.by_picture: dict[Path, Path] = {}
        self.by_name: dict[str, Path] = {}

    def for_picture(self, picture: Path) -> Path:
        """Return where to write a picture's file."""
        # Unlike Path.resolve, this keeps the name of a link.
        place = picture if is_remote(picture) else Path(os.path.abspath(picture))  # noqa: PTH100
        return self.by_picture.setdefault(place, next(self._files))

    def named(self, name: str) -> Path:
        """Return where to write a file that is about all pictures."""
        return self.by_name.setdefault(name, next(self._files))


@contextmanager
def replacing_files(
    folder: Path, kind: str, endings: Sequence[str], inner: str = ""
) -> Iterator[Staged]:
    """Replace what an earlier run of this `kind` wrote into `folder`.

    Args:
        folder: It is created if need be.
        kind: The format's name.
        endings: Those of the format's files, first that of a picture's own.
        inner: The folder in it for the pictures' files, with its slash.
    """
    listing, is_new = folder / f".mklvision-{kind}", not folder.is_dir()
    if is_new and folder.exists():
        raise MklvisionError(f"{folder} is a file, but {kind} takes a folder. Name one.")
    check_writable(folder if is_new else listing)
    folder.mkdir(exist_ok=True)
    try:
        _own_files(folder, listing, endings)
        with tempfile.TemporaryDirectory(".part", ".", folder) as staging:
            yield (staged := Staged(Path(staging)))
            names = (inner + name for name in _names(staged.by_picture, endings[0]))
            files = staged.by_name | dict(zip(names, staged.by_picture.values(), strict=True))
            old = _own_files(folder, listing, endings)  # one may have been edited in the meantime
            new = [_entry(name, file) for name, file in files.items()]
            # Until all are moved, both runs' files are ours.
            _write_listing(listing, [*old.values(), *new])
            for path in old:
                path.unlink()
            for name, file in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                file.replace(folder / name)
            _write_listing(listing, new)
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # only if the run failed


def picture_of(located: Located) -> Path:
    if located.annotation.path is None:
        raise MklvisionError("A picture in memory has no name to give its file. Pass its path.")
    return located.annotation.path


def _own_files(folder: Path, listing: Path, endings: Sequence[str]) -> dict[Path, bytes]:
    """Return the entry of each file with one of these endings. Refuse any that is not listed."""
    written = set(listing.read_bytes().splitlines() if listing.is_file() else ())
    files = {}
    for path in (Path(file) for file in walk(str(folder))):
        if path.suffix.lower() in endings:
            files[path] = _entry(path.relative_to(folder).as_posix(), path)
            if files[path] not in written:
                raise MklvisionError(
                    f"{path} is not as `locate` wrote it, so it may be somebody's work. "
                    f"Name another folder than {folder}, or move the file out of it."
                )
    return files


def _entry(name: str, file: Path) -> bytes:
    return f"{file_checksum(file)} {json.dumps(name)}".encode()


def _write_listing(listing: Path, entries: list[bytes]) -> None:
    with replacing(listing) as temporary:
        temporary.write_bytes(b"\n".join(entries))


def _names(pictures: Collection[Path], ending: str) -> Iterator[str]:
    """Yield each picture's path below the folder that holds them all, with the new ending.

    Where two would have one name, as `a.jpg` and `a.png` do, the second keeps its own ending too.
    """
    levels = zip(*{picture.parent.parts for picture in pictures}, strict=False)
    depth = sum(takewhile(bool, (len(set(names)) == 1 for names in levels)))
    taken = set()
    for picture in pictures:
        folders = [part.strip(":/\\") for part in picture.parent.parts[depth:]]
        stems = chain([picture.stem, picture.name], (f"{picture.name}-{n}" for n in count(2)))
        names = ("/".join(filter(None, [*folders, stem + ending])) for stem in stems)
        name = next(name for name in names if name.casefold() not in taken)
        taken.add(name.casefold())
        yield name

"""A folder with a file for each picture. It takes a run's files only once the run has succeeded.

A hidden manifest in it holds their checksums, which tell them from a person's at the next run.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count, takewhile
from pathlib import Path

from mklvision.base.errors import MklvisionError
from mklvision.base.files import check_writable
from mklvision.base.remote import is_remote
from mklvision.export.recording import file_checksum
from mklvision.model.located import Located
from mklvision.pictures.finding import is_litter, walk
from mklvision.pictures.manifests import manifest_name, read_manifest, write_manifest

_LONGEST_NAME = 255  # bytes, on the usual file systems


class Staged:
    """A run's files. They wait under numbers, as their names depend on all the pictures' paths."""

    def __init__(self, folder: Path) -> None:
        self._files = (folder / str(number) for number in count())
        self.by_picture: dict[Path, Path] = {}
        self.by_name: dict[str, Path] = {}

    def for_picture(self, picture: Path) -> Path:
        """Return where to write a picture's file."""
        return self.by_picture.setdefault(absolute(picture), next(self._files))

    def named(self, name: str) -> Path:
        """Return where to write a file that is about all pictures."""
        return self.by_name.setdefault(name, next(self._files))


@contextmanager
def replacing_files(
    folder: Path, kind: str, ending: str, is_like_ours: Callable[[str], bool], inner: str = ""
) -> Iterator[Staged]:
    """Replace what an earlier run of this `kind` wrote into `folder`.

    Args:
        folder: It is created if need be.
        kind: The format's name.
        ending: That of each picture's file.
        is_like_ours: Tells by a file's name in lower case whether it could be taken for output.
            The folder may hold no such file that is not as an earlier run wrote it.
        inner: The folder in it for the pictures' files, with its slash.
    """
    manifest, is_new = folder / manifest_name(kind), not folder.is_dir()
    if is_new and folder.exists():
        raise MklvisionError(f"{folder} is a file, but {kind} takes a folder. Name one.")
    check_writable(folder if is_new else manifest)
    folder.mkdir(exist_ok=True)
    try:
        _own_files(manifest, is_like_ours)
        with tempfile.TemporaryDirectory(".part", ".", folder) as staging:
            yield (staged := Staged(Path(staging)))
            names = (inner + name for name in _names(staged.by_picture, ending))
            files = staged.by_name | dict(zip(names, staged.by_picture.values(), strict=True))
            old = _own_files(manifest, is_like_ours)  # one may have been edited in the meantime
            if taken := [name for name in files if name not in old and (folder / name).exists()]:
                raise _refusal(folder, taken[0])
            new = {name: file_checksum(file) for name, file in files.items()}
            write_manifest(manifest, [*old.items(), *new.items()])  # until all are moved
            for name in old:
                (folder / name).unlink()
            for name, file in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(file, folder / name)
            write_manifest(manifest, new.items())
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # only if the run failed


def picture_of(located: Located) -> Path:
    if located.annotation.path is None:
        raise MklvisionError(
            "This picture was located in memory, so it has no file. Pass its path."
        )
    return located.annotation.path


def absolute(picture: Path) -> Path:
    """Unlike Path.resolve, this keeps the name of a link."""
    return picture if is_remote(picture) else Path(os.path.abspath(picture))  # noqa: PTH100


def _own_files(manifest: Path, is_like_ours: Callable[[str], bool]) -> dict[str, str]:
    """Return the checksums of the files like ours, by name. Refuse any that is not listed."""
    folder, written, files = manifest.parent, read_manifest(manifest), {}
    for path in (Path(file) for file in walk(str(folder)) if is_like_ours(file.name.lower())):
        name = path.relative_to(folder).as_posix()
        files[name] = file_checksum(path)
        if (name, files[name]) not in written:
            raise _refusal(folder, name)
    return files


def _refusal(folder: Path, name: str) -> MklvisionError:
    return MklvisionError(
        f"{folder / name} is not as `locate` wrote it, so it may be somebody's work. "
        f"Name another folder than {folder}, or move the file out of it."
    )


def _names(pictures: Collection[Path], ending: str) -> Iterator[str]:
    """Yield each picture's path below the folder that holds them all, with the new ending.

    Where two would have one name, as `a.jpg` and `a.png` do, the second keeps its own ending too.
    """
    levels = zip(*{picture.parent.parts for picture in pictures}, strict=False)
    depth = sum(takewhile(bool, (len(set(names)) == 1 for names in levels)))
    taken = set()
    for picture in pictures:
        folders = [part.strip(":/\\") for part in picture.parent.parts[depth:]]
        stems = chain([picture.stem, picture.name], (f"{picture.name[:60]}-{n}" for n in count(2)))
        files = (_visible([stem + ending]) for stem in stems)
        names = (_visible([*folders, f]) for f in files if len(os.fsencode(f)) <= _LONGEST_NAME)
        name = next(name for name in names if name.casefold() not in taken)
        taken.add(name.casefold())
        yield name


def _visible(parts: Iterable[str]) -> str:
    """Return a path that no walk through folders would pass over."""
    return "/".join("_" * is_litter(part) + part for part in parts if part)

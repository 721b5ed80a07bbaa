"""Finding the files that a label file names, wherever it was written."""

import operator
import os
import re
import unicodedata
from collections import Counter
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from mklvision.base.errors import MklvisionError
from mklvision.base.files import PathLike
from mklvision.labels.parsed import Entry, ParsedLabels
from mklvision.pictures.finding import developed, find_pictures, heat_maps_in, is_picture, stem

LABEL_FOLDERS = ("annotations", "labels", "xmls")
"""Folders that hold labels, and whose pictures are beside them."""

_Parts = tuple[str, ...]

_ADDRESS = re.compile(r"[a-z][a-z0-9+]+://|/data/(upload|local-files)/", re.IGNORECASE)
_FROM_ELSEWHERE = re.compile(r"[/\\]|[a-z][a-z0-9+]*:[/\\]", re.IGNORECASE)
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio adds it to the names of uploads


def locate(parsed: ParsedLabels, images: PathLike | None) -> None:
    """Set each entry's path, and join the entries that turn out to name one file."""
    if images is not None and not Path(images).expanduser().is_dir():
        raise MklvisionError(f"--images: {images} is not a folder. Check the path.")
    folder = Path(images).expanduser() if images is not None else _home(parsed.source)
    drawn = heat_maps_in(folder)
    for entry in parsed.entries:
        # Unlike Path.is_file, this takes a name that is too long as absent.
        if entry.path is None and os.path.isfile(os.path.join(folder, entry.name)):  # noqa: PTH113, PTH118
            path = folder / entry.name
            if (is_picture(entry.name) or not path.suffix) and not (drawn and path in drawn):
                entry.path = developed(path)
    if lost := [entry for entry in parsed.entries if entry.path is None]:
        index, drawn = _Index(folder, parsed, drawn), set(map(Path.resolve, drawn))
        for entry in lost:
            entry.path = index.find(entry)
            if entry.path is None and images is None and (seen := _at_whole_path(entry)):
                entry.path = None if drawn and seen.resolve() in drawn else seen

    firsts: dict[Path | _Parts, Entry] = {}
    for entry in parsed.entries:
        first = firsts.setdefault(entry.path or _parts(entry.name), entry)
        if first is not entry:
            first.absorb(entry)
    parsed.entries = list(firsts.values())


def _at_whole_path(entry: Entry) -> Path | None:
    """Return the picture where its labelling tool saw it, if it is still there."""
    whole = (name for name in entry.other_names if Path(name).is_absolute() and is_picture(name))
    return next(map(Path, filter(os.path.isfile, whole)), None)


def _home(source: Path) -> Path:
    folder = source if source.is_dir() else source.parent
    if folder.resolve().name.lower() in LABEL_FOLDERS:
        return folder.parent if folder.name else folder / ".."
    return folder


def _parts(name: str) -> _Parts:
    """Return a path or address as its folders and name, in lower case."""
    if _ADDRESS.match(name):
        name = unquote(name.partition("?d=")[2] or name.partition("?")[0])
    name = unicodedata.normalize("NFKC", name).casefold()
    return tuple(part for part in re.split(r"[/\\]", name) if part not in ("", ".", "..")) or ("",)


class _Index:
    """The pictures in a folder, by name, by name without ending, and by number."""

    def __init__(self, folder: Path, parsed: ParsedLabels, left_out: set[Path]) -> None:
        above = _parts(str(folder.resolve()))
        self._findings, self._depth = parsed, len(above)
        self._files: dict[str, list[tuple[_Parts, Path]]] = {}
        for path in find_pictures(folder):
            if left_out and path in left_out:
                continue
            *folders, name = _parts("/".join(path.parts[len(folder.parts) :]))
            # Spreadsheets drop the zeros from a name like 000012.
            number = stem(name).lstrip("0") if stem(name).isdigit() else name
            for key in {name, stem(name), number}:
                self._files.setdefault(key, []).append(((*above, *folders), path))
        distinct = {_parts(entry.name) for entry in parsed.entries if self._files}
        self._named = Counter(parts[-1] for parts in distinct)

    def find(self, entry: Entry) -> Path | None:
        for name in (entry.name, *entry.other_names) if self._files else ():
            found = self._matches(name)
            if len(found) > 1 and self._findings.split:
                found = [p for p in found if self._findings.split in p.parent.name.lower()] or found
            if len(found) > 1:
                raise MklvisionError(
                    f"{self._findings.source}, {entry.place}: {name} could be {found[0]} or "
                    f"{found[1]}. Name the right folder with --images, or write the whole name."
                )
            if found:
                return found[0]
        return None

    def _matches(self, name: str) -> list[Path]:
        *folders, last = _parts(name)
        files = self._files.get(last, [])
        if not files and _ADDRESS.match(name):
            files = self._files.get(_UPLOAD_PREFIX.sub("", last), [])
        alone = self._named[last] <= 1
        ranked: dict[tuple[int, bool], list[Path]] = {}
        for place, path in files:
            shared = sum(
                takewhile(bool, map(operator.eq, reversed(place), reversed(folders), strict=False))
            )
            below = len(place) - self._depth
            # `cats/1.jpg` must never be taken for `dogs/1.jpg`. But a path from another machine
            # may differ in every folder, so there a name that occurs once is enough.
            if (
                shared == len(folders)
                or (shared >= below and (shared or alone))
                or ((shared or alone) and _FROM_ELSEWHERE.match(name))
            ):
                ranked.setdefault((shared, shared >= below), []).append(path)
        return ranked[max(ranked)] if ranked else []

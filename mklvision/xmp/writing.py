"""Adding a model's tags to sidecars."""

import logging
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mklvision.datasets.dataset import NO
from mklvision.documents import read_bytes
from mklvision.errors import MklvisionError
from mklvision.files import PathLike, check_writable, replacing
from mklvision.folders import stem
from mklvision.hierarchy import ancestors, tidy
from mklvision.raw import is_raw
from mklvision.records import RecordsUnavailable, keep_verdicts, open_records
from mklvision.tagger.annotation import Annotation
from mklvision.xmp.exiftool import ArgumentFile
from mklvision.xmp.keywords import (
    Keywords,
    embedded_keywords,
    keywords_in,
    sidecar_keywords,
    spellings,
)
from mklvision.xmp.ledger import Change, checksum, note, recall, written_tags
from mklvision.xmp.packet import OURS, RELATION, RELATION_PREFIX, Packet
from mklvision.xmp.shots import Shot, Shots

logger = logging.getLogger(__name__)

PROGRAMS = ("digikam", "darktable", "lightroom")
ARGUMENT_FILE = "mklvision-exiftool.args"


@dataclass
class Outcome:
    sidecars: int = 0
    """How many were changed."""
    for_exiftool: int = 0
    """How many pictures the argument file has a command for."""
    failed: int = 0
    """How many pictures' sidecars were left alone, as they are damaged or may not be written."""


def write_sidecars(
    annotations: Iterable[Annotation],
    program: str | None = None,
    arguments: PathLike = ARGUMENT_FILE,
) -> Outcome:
    """Add each picture's `yes` tags to its sidecar, named as `program` expects.

    With no program, a sidecar that exists is used, else `photo.jpg.xmp`. For the pictures whose
    sidecars Lightroom ignores, the commands for ExifTool go to the file `arguments`.
    """
    writer = SidecarWriter(program, arguments)
    for _ in writer.passing(annotations):
        pass
    return writer.outcome


class SidecarWriter:
    def __init__(self, program: str | None, arguments: PathLike = ARGUMENT_FILE) -> None:
        self._program = program and program.lower()
        if self._program not in (None, *PROGRAMS):
            raise MklvisionError(
                f"There are no sidecars for {program!r}. Name one of {', '.join(PROGRAMS)}."
            )
        self._arguments = None
        if self._program == "lightroom":
            check_writable(Path(arguments))
            self._arguments = ArgumentFile(Path(arguments))
        self._shots, self._written, self.outcome = Shots(), written_tags(), Outcome()

    def passing(self, annotations: Iterable[Annotation]) -> Iterator[Annotation]:
        """Write as the annotations pass. They go on without the tags that an owner has removed."""
        with open_records(writing=True) as records:
            for annotation in annotations:
                if annotation.path is not None and annotation.error is None:
                    try:
                        annotation = self._write(
                            records, annotation, self._shots.of(annotation.path)
                        )
                    except RecordsUnavailable:
                        raise
                    except (MklvisionError, OSError) as error:
                        self.outcome.failed += 1
                        logger.warning(f"No sidecar written for {annotation.path}: {error}")
                yield annotation
        if self._arguments is not None:
            self._arguments.save()
            self.outcome.for_exiftool = len(self._arguments)

    def _write(self, records: sqlite3.Connection, annotation: Annotation, shot: Shot) -> Annotation:
        parts = [sidecar_keywords(path, self._written) for path in shot.sidecars if path.exists()]
        embedded = {file: embedded_keywords(file) for file in shot.files}
        known = Keywords.joined([*parts, *embedded.values()])
        keep_verdicts((annotation.digest, tag, NO) for tag in known.removed)
        annotation = annotation.overruled(
            {t: NO for t in annotation.decisions if known.refuses(tidy(t))}
        )
        tags = [tag for tag in map(tidy, annotation.tags) if tag]
        implied = {parent for tag in tags for parent in ancestors(tag)}
        people = Keywords(known.by_people)
        tags = sorted(tag for tag in tags if tag not in implied and not people.has(tag))

        sidecars, pictures = self._targets(shot)
        for path in sidecars if tags else ():
            self.outcome.sidecars += _add(records, path, tags, known)
        for picture in pictures if self._arguments is not None else ():
            assert self._arguments is not None
            fresh = [tag for tag in tags if not embedded[picture].has(tag)]
            # Lightroom reads IPTC keywords only while there are none in XMP, so they come along.
            everything = [*sorted(embedded[picture].by_people), *fresh] if fresh else []
            values = [pair for tag in everything for pair in spellings(tag)]
            self._arguments.set(picture, values + [(RELATION, RELATION_PREFIX + t) for t in fresh])
        return annotation

    def _targets(self, shot: Shot) -> tuple[list[Path], list[Path]]:
        """Return the sidecars to write, and the pictures that ExifTool must write into."""
        existing = {path.name.lower(): path for path in shot.sidecars}

        def named(name: str) -> Path:
            return existing.get(f"{name}.xmp".lower(), shot.files[0].with_name(f"{name}.xmp"))

        if self._program is None and shot.sidecars:
            return shot.sidecars, []
        if self._program != "lightroom":
            return [named(file.name) for file in shot.files], []
        raws = [file for file in shot.files if is_raw(file.name) and file.suffix.lower() != ".dng"]
        return [named(stem(raw.name)) for raw in raws[:1]], [f for f in shot.files if f not in raws]


def _add(records: sqlite3.Connection, path: Path, tags: Sequence[str], known: Keywords) -> bool:
    """Put the union of old and new tags in all three lists. Tell whether anything was new."""
    before = read_bytes(path) if path.exists() else None
    packet, change = Packet(before, path), recall(records, path)
    own = keywords_in(packet, change.tags if change else ())
    if not (fresh := [tag for tag in tags if not own.has(tag)]):
        return False
    if change is None or before is None or before == change.original:
        change = Change(before, "")
    elif change.checksum != checksum(before):
        change.checksum = None

    ours = sorted({*own.by_model, *fresh})
    wanted = [pair for tag in (*sorted(known.by_people), *ours) for pair in spellings(tag)]
    for field, value in dict.fromkeys(wanted + [(OURS, tag) for tag in ours]):
        if value not in map(tidy, packet.values(field)):
            packet.add(field, value)
            change.added.append((field, value))
    after = packet.to_bytes()
    change.tags = sorted({*change.tags, *ours})
    change.checksum = None if change.checksum is None else checksum(after)
    check_writable(path)
    note(records, path, change)  # first, so that a kill leaves no change without its record
    with replacing(path) as temporary:
        temporary.write_bytes(after)
    return True

"""Adding a model's tags to sidecars."""

import logging
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from mklvision.base.documents import read_bytes
from mklvision.base.errors import MklvisionError
from mklvision.base.files import PathLike, check_writable, replacing
from mklvision.base.records import RecordsUnavailable, keep_verdicts, open_records
from mklvision.base.remote import is_remote
from mklvision.export.exiftool import ArgumentFile
from mklvision.labels.dataset import NO
from mklvision.labels.hierarchy import ancestors, tidy
from mklvision.labels.xmp.keywords import (
    Keywords,
    embedded_keywords,
    keywords_in,
    sidecar_keywords,
    spellings,
)
from mklvision.labels.xmp.ledger import Change, checksum, note, recall, written_tags
from mklvision.labels.xmp.packet import OURS, RELATION, RELATION_PREFIX, Packet
from mklvision.model.annotation import Annotation
from mklvision.pictures.finding import stem
from mklvision.pictures.raw import is_raw
from mklvision.pictures.shots import Shot, Shots

logger = logging.getLogger(__name__)

PROGRAMS = ("digikam", "darktable", "lightroom")
ARGUMENT_FILE = "mklvision-exiftool.args"


@dataclass
class SidecarCounts:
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
) -> SidecarCounts:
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
        self._shots, self._written, self.outcome = Shots(), written_tags(), SidecarCounts()

    def passing(self, annotations: Iterable[Annotation]) -> Iterator[Annotation]:
        """Write as the annotations pass. They go on without the tags that an owner has removed."""
        with open_records(writing=True) as records:
            for annotation in annotations:
                if is_remote(annotation.path):
                    raise MklvisionError("Sidecars are not written into a store. Leave out --xmp.")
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

    def preview(self, annotations: Iterable[Annotation]) -> Iterator[tuple[Path, list[str]]]:
        """Yield each file that would get tags, with those tags. Nothing is written."""
        for annotation in annotations:
            if annotation.path is not None and annotation.tags:
                with suppress(MklvisionError, OSError):  # writing would list it, and leave it
                    shot = self._shots.of(annotation.path)
                    owned = self._keywords(shot)
                    tags = _to_write(annotation, Keywords.joined(owned.values()))
                    for path in chain(*self._targets(shot)):
                        if fresh := [t for t in tags if not owned.get(path, Keywords()).has(t)]:
                            yield path, fresh

    def _keywords(self, shot: Shot) -> dict[Path, Keywords]:
        inside = {file: embedded_keywords(file) for file in shot.files}
        return inside | {p: sidecar_keywords(p, self._written) for p in shot.sidecars if p.exists()}

    def _write(self, records: sqlite3.Connection, annotation: Annotation, shot: Shot) -> Annotation:
        owned = self._keywords(shot)
        known = Keywords.joined(owned.values())
        keep_verdicts((annotation.digest, tag, NO) for tag in known.removed)
        tags = _to_write(annotation, known)
        answers = {tidy(tag): annotation.decisions[tag] == "yes" for tag in annotation.by_people}
        sidecars, pictures = self._targets(shot)
        for path in sidecars if tags or known.by_model & answers.keys() else ():
            self.outcome.sidecars += _update(records, path, tags, answers, known)
        for picture in pictures:
            assert self._arguments is not None
            fresh = [tag for tag in tags if not owned[picture].has(tag)]
            # Lightroom reads IPTC keywords only while there are none in XMP, so they come along.
            everything = [*sorted(owned[picture].by_people), *fresh] if fresh else []
            values = [pair for tag in everything for pair in spellings(tag)]
            marks = [(RELATION, RELATION_PREFIX + tag) for tag in fresh if tag not in answers]
            self._arguments.set(picture, values + marks)
        return annotation.overruled({t: NO for t in annotation.decisions if known.refuses(tidy(t))})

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


def _to_write(annotation: Annotation, known: Keywords) -> list[str]:
    """Return the yes tags that the owner has neither given nor removed, without their parents."""
    tags = [tag for tag in map(tidy, annotation.tags) if tag and not known.refuses(tag)]
    implied, owners = {p for tag in tags for p in ancestors(tag)}, Keywords(known.by_people)
    return sorted(tag for tag in tags if tag not in implied and not owners.has(tag))


def _update(
    records: sqlite3.Connection,
    path: Path,
    tags: Sequence[str],
    answers: Mapping[str, bool],
    known: Keywords,
) -> bool:
    """Put the union of old and new tags in all three lists. Tell whether anything changed.

    Of our tags, one that a person has confirmed loses its mark, and one that they rejected goes.
    """
    before = read_bytes(path) if path.exists() else None
    packet, change = Packet(before, path), recall(records, path)
    own = keywords_in(packet, change.tags if change else ())
    fresh, answered = [tag for tag in tags if not own.has(tag)], own.by_model & answers.keys()
    if not fresh and not answered:
        return False
    if change is None or before is None or before == change.original:
        change = Change(before, "")
    elif change.checksum != checksum(before):
        change.checksum = None

    rejected = {tag for tag in answered if not answers[tag]}
    ours = sorted((own.by_model | set(fresh)) - answers.keys())
    wanted = [
        p
        for tag in (*sorted((known.by_people | own.by_model) - rejected), *fresh)
        for p in spellings(tag)
    ]
    unwanted = {pair for tag in rejected for pair in spellings(tag)} - set(wanted)
    for field, value in (*unwanted, *((OURS, tag) for tag in answered)):
        packet.remove(field, value)
    for field, value in dict.fromkeys(wanted + [(OURS, tag) for tag in ours]):
        if value not in map(tidy, packet.values(field)):
            packet.add(field, value)
            change.added.append((field, value))
    after = packet.to_bytes()
    change.tags = sorted({*change.tags, *ours} - answered)
    change.checksum = None if change.checksum is None else checksum(after)
    check_writable(path)
    note(records, path, change)  # first, so that a kill leaves no change without its record
    with replacing(path) as temporary:
        temporary.write_bytes(after)
    return True

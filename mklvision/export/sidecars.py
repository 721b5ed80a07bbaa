"""Writing a picture's tags to its sidecars."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from mklvision.base.database import RecordsUnavailable
from mklvision.base.errors import MklvisionError
from mklvision.base.files import PathLike, check_writable, replacing
from mklvision.base.remote import is_remote
from mklvision.export.exiftool import ArgumentFile
from mklvision.export.keyword_edits import Edits
from mklvision.export.shot_files import KeywordFile, ShotFiles
from mklvision.labels.hierarchy import tidy
from mklvision.labels.history import History
from mklvision.labels.xmp.keywords import (
    spellings,
)
from mklvision.labels.xmp.ledger import Change, Ledger, content_hash
from mklvision.labels.xmp.marks import short_hash
from mklvision.labels.xmp.packet import DIGIKAM, LISTS
from mklvision.labels.xmp.removals import Removals
from mklvision.model.annotation import Annotation
from mklvision.pictures.finding import stem
from mklvision.pictures.identity import identify
from mklvision.pictures.raw import is_raw
from mklvision.pictures.shots import Shot, Shots

logger = logging.getLogger(__name__)

PROGRAMS = ("digikam", "darktable", "lightroom")
ARGUMENT_FILE = "mklvision-exiftool.args"


@dataclass
class SidecarCounts:
    sidecars: int = 0
    """How many had their keywords changed."""
    for_exiftool: int = 0
    """How many pictures the argument file has a command for."""
    failed: int = 0
    """How many pictures' sidecars were left alone, as they are damaged or may not be written."""
    kept_out: int = 0
    """How many yeses were not written, as that keyword has been deleted in a photo program."""


def write_sidecars(
    annotations: Iterable[Annotation],
    program: str | None = None,
    arguments: PathLike = ARGUMENT_FILE,
) -> SidecarCounts:
    """Add each picture's `yes` tags to its sidecar, and take out those of ours that are a `no`.

    Args:
        annotations: The pictures' decisions. People's answers in the history hold over them.
        program: digikam, darktable or lightroom, whose names for sidecars differ. With none, a
            sidecar that exists is used, else `photo.jpg.xmp`.
        arguments: The file for ExifTool's commands, for pictures whose sidecars Lightroom ignores.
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
        self._shots, self.outcome = Shots(), SidecarCounts()

    def passing(self, annotations: Iterable[Annotation]) -> Iterator[Annotation]:
        """Write as the annotations pass. They go on without the tags that an owner has removed."""
        with History() as history, closing(Ledger()) as ledger, closing(Removals(history)) as noes:
            ledger.records.store()
            for annotation in annotations:
                if is_remote(annotation.path):
                    raise MklvisionError("Sidecars are not written into a store. Leave out --xmp.")
                if (path := annotation.path) is not None and annotation.error is None:
                    try:
                        files = ShotFiles(self._shots.of(path), ledger)
                        digest = annotation.digest or identify(path, history.files.cache)
                        noes.take(digest, path, files.keywords, files.rejecting)
                        annotation = annotation.answered(history.answers(digest, path))
                        self._write(ledger, annotation, files)
                    except RecordsUnavailable:
                        raise
                    except (MklvisionError, OSError) as error:
                        self.outcome.failed += 1
                        logger.warning(f"No sidecar written for {path}: {error}")
                yield annotation
        if self._arguments is not None:
            self._arguments.save()
            self.outcome.for_exiftool = len(self._arguments)

    def preview(
        self, annotations: Iterable[Annotation]
    ) -> Iterator[tuple[Path, list[str], list[str]]]:
        """Yield each file that would change, with the tags that come and go. Nothing is written."""
        with closing(Ledger()) as ledger:
            for annotation in annotations:
                if annotation.path is not None and annotation.error is None:
                    with suppress(MklvisionError, OSError):  # writing would list it, and leave it
                        files = ShotFiles(self._shots.of(annotation.path), ledger)
                        for path in chain(*self._targets(files.shot)):
                            if (edits := files.plan(path, annotation)) and edits.changes_keywords:
                                yield path, edits.tags_in, edits.tags_out

    def _write(self, ledger: Ledger, annotation: Annotation, files: ShotFiles) -> None:
        sidecars, pictures = self._targets(files.shot)
        for path in sidecars:
            if edits := files.plan(path, annotation):
                _update(ledger, files.file(path), edits)
                self.outcome.sidecars += edits.changes_keywords
        for picture in pictures:
            assert self._arguments is not None
            edits = files.plan(picture, annotation)
            self._arguments.set(picture, edits.add if edits else (), edits.remove if edits else ())
        self.outcome.kept_out += sum(
            short_hash(tidy(tag)) in files.keywords.deleted
            for tag in set(annotation.tags) - annotation.by_people
        )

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


def _update(ledger: Ledger, file: KeywordFile, edits: Edits) -> None:
    change, before, packet = file.change, file.data, file.packet
    if change is None or before is None or before == change.original:
        change = Change(before, "")
    elif change.checksum != content_hash(before):
        change.checksum = None
    for field, value in edits.remove:
        packet.remove(field, value)
    for field, value in edits.add:
        packet.add(field, value)
    after = packet.to_bytes()
    # In a new sidecar, the picture's own keywords stay at `undo`, like its rating. Only digiKam's
    # list is noted, as other programs leave a keyword there when its owner deletes it.
    ours = {pair for tag in edits.tags_in for pair in spellings(tag)}
    noted = LISTS if before is not None else (DIGIKAM,)
    new = [pair for pair in edits.add if pair in ours or pair[0] in noted]
    change.added = [pair for pair in change.added if pair not in edits.remove] + new
    change.tags = sorted(edits.marks.added)
    change.checksum = None if change.checksum is None else content_hash(after)
    check_writable(file.path)
    ledger.note(file.path, change)  # first, so that a kill leaves no change without its record
    with replacing(file.path) as temporary:
        temporary.write_bytes(after)

"""Taking our tags out of sidecars again."""

import logging
import os
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from mklvision.base.database import RecordsUnavailable
from mklvision.base.documents import read_bytes
from mklvision.base.errors import MklvisionError, UnreadablePicture
from mklvision.base.files import PathLike, check_exists, replacing
from mklvision.export.exiftool import ArgumentFile
from mklvision.export.keyword_edits import Value, values_among
from mklvision.export.sidecars import ARGUMENT_FILE, SidecarCounts
from mklvision.labels.history import History
from mklvision.labels.xmp.embedded import Embedded
from mklvision.labels.xmp.keywords import (
    Keywords,
    all_spellings,
    keywords_in,
    spellings,
)
from mklvision.labels.xmp.ledger import Change, Ledger, content_hash
from mklvision.labels.xmp.marks import Marks, stored_marks
from mklvision.labels.xmp.packet import LIGHTROOM, Packet
from mklvision.labels.xmp.removals import Removals
from mklvision.pictures.finding import is_picture, walk
from mklvision.pictures.identity import identify
from mklvision.pictures.shots import Shots

logger = logging.getLogger(__name__)


def undo_sidecars(
    pictures: PathLike | Iterable[PathLike], arguments: PathLike = ARGUMENT_FILE
) -> SidecarCounts:
    """Remove all that we added for these pictures or folders, and nothing else.

    Args:
        pictures: Files or folders. They may have been moved since.
        arguments: The file for the commands that remove what ExifTool put inside pictures.
    """
    places = [pictures] if isinstance(pictures, str | os.PathLike) else pictures
    shots, outcome, commands = Shots(), SidecarCounts(), ArgumentFile(Path(arguments))
    files: list[Path] = []
    for place in map(Path, places):
        check_exists(place)
        if place.is_dir():
            files += (Path(entry.path) for entry in walk(str(place)))
        else:
            files += (*shots.of(place).files, *shots.of(place).sidecars)
    pictured = [shots.of(path) for path in files if is_picture(path.name)]
    owners = {sidecar: shot.files[0] for shot in pictured for sidecar in shot.sidecars}

    with History() as history, closing(Ledger()) as ledger, closing(Removals(history)) as noes:
        ledger.records.store()

        def keep_noes(keywords: Keywords, file: Path, picture: Path | None) -> None:
            """The marks that show a removed tag are about to go, and it must still stay out."""
            if keywords.rejected and picture is not None:
                with suppress(UnreadablePicture):
                    noes.take(identify(picture, history.files.cache), picture, keywords, [file])

        for path in dict.fromkeys(files):
            try:
                if path.suffix.lower() == ".xmp":
                    change = ledger.follow(path, data := read_bytes(path))
                    if change is not None or b"mklvision" in data:
                        keep_noes(keywords_in(Packet(data, path)), path, owners.get(path))
                        outcome.sidecars += _undo(path, data, change)
                        ledger.forget(path)
                elif is_picture(path.name):
                    inside = Embedded.of(path)
                    keywords = keywords_in(inside.packet, flat=inside.flat)
                    keep_noes(keywords, path, path)
                    commands.set(path, remove=_our_values(inside.packet, keywords))
            except RecordsUnavailable:
                raise
            except (MklvisionError, OSError) as error:
                outcome.failed += 1
                logger.warning(f"Left as it is: {error}")
    commands.save()
    outcome.for_exiftool = len(commands)
    return outcome


def _undo(path: Path, data: bytes, change: Change | None) -> bool:
    """Tell whether the sidecar held anything of ours."""
    after: bytes | None
    if change is not None and change.checksum == content_hash(data):
        after = change.original
    else:  # it was edited since, or tagged on another machine
        packet = Packet(data, path)
        keywords = keywords_in(packet, change.tags if change else ())
        values = _our_values(packet, keywords, change)
        for field, value in values:
            packet.remove(field, value)
        after = None if packet.is_empty and not (change and change.original) else packet.to_bytes()
        if not values and (after is not None or change is None):
            return False
    if after is None:
        path.unlink()
    else:
        with replacing(path) as temporary:
            temporary.write_bytes(after)
    return True


def _our_values(packet: Packet, keywords: Keywords, change: Change | None = None) -> list[Value]:
    """Return our marks, and the values that stand for our tags and for none of the owner's."""
    ours = {
        pair for tag in (*keywords.ours, *Marks.of(packet).added) for pair in all_spellings(tag)
    }
    values = ours - {pair for tag in keywords.owners for pair in spellings(tag)}
    if change is not None:
        # Our copies of the owner's tags go too, except what a tag that they added since needs.
        old = keywords_in(Packet(change.original, Path())).owners
        new = {tag for tag in keywords.owners - old if (LIGHTROOM, tag) not in change.added}
        values |= set(change.added) - {pair for tag in new for pair in spellings(tag)}
    return values_among(packet, values) + stored_marks(packet)

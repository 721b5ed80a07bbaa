"""Taking our tags out of sidecars again."""

import logging
import os
import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from mklvision.base.cache import Cache
from mklvision.base.documents import read_bytes
from mklvision.base.errors import MklvisionError, UnreadablePicture
from mklvision.base.files import PathLike, check_exists, replacing
from mklvision.base.records import RecordsUnavailable, keep_verdicts, open_records
from mklvision.export.exiftool import ArgumentFile
from mklvision.export.sidecars import ARGUMENT_FILE, SidecarCounts
from mklvision.labels.dataset import NO
from mklvision.labels.xmp.keywords import Keywords, embedded_keywords, keywords_in, spellings
from mklvision.labels.xmp.ledger import Change, checksum, forget, recall
from mklvision.labels.xmp.packet import LIGHTROOM, OURS, RELATION, RELATION_PREFIX, Packet
from mklvision.pictures.finding import is_picture, walk
from mklvision.pictures.identity import identify
from mklvision.pictures.shots import Shots

logger = logging.getLogger(__name__)


def undo_sidecars(
    pictures: PathLike | Iterable[PathLike], arguments: PathLike = ARGUMENT_FILE
) -> SidecarCounts:
    """Remove all that we added for these pictures or folders, and nothing else.

    For tags that ExifTool put inside pictures, the commands that remove them go to `arguments`.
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

    with open_records(writing=True) as records, closing(Cache()) as cache:
        for path in dict.fromkeys(files):
            try:
                if path.suffix.lower() == ".xmp":
                    outcome.sidecars += _undo(records, path, owners.get(path), cache)
                elif is_picture(path.name):
                    inside = embedded_keywords(path)
                    _keep_refusals(inside, path, cache)
                    marks = [
                        (RELATION, RELATION_PREFIX + t) for t in inside.by_model | inside.removed
                    ]
                    commands.set(path, remove=sorted(_only_ours(inside) + marks))
            except RecordsUnavailable:
                raise
            except (MklvisionError, OSError) as error:
                outcome.failed += 1
                logger.warning(f"Left as it is: {error}")
    commands.save()
    outcome.for_exiftool = len(commands)
    return outcome


def _undo(records: sqlite3.Connection, path: Path, picture: Path | None, cache: Cache) -> bool:
    now, change = read_bytes(path), recall(records, path)
    if change is None and b"mklvision" not in now:
        return False
    after: bytes | None
    if change is not None and change.checksum == checksum(now):
        after = change.original
    else:  # it was edited since, or moved, or tagged on another machine
        packet = Packet(now, path)
        keywords = keywords_in(packet, change.tags if change else ())
        _keep_refusals(keywords, picture, cache)
        if not (values := _to_remove(packet, keywords, change)):
            forget(records, path)
            return False
        for field, value in values:
            packet.remove(field, value)
        after = None if packet.is_empty and not (change and change.original) else packet.to_bytes()
    if after is None:
        path.unlink()
    else:
        with replacing(path) as temporary:
            temporary.write_bytes(after)
    forget(records, path)
    return True


def _to_remove(packet: Packet, keywords: Keywords, change: Change | None) -> list[tuple[str, str]]:
    values = {*_only_ours(keywords), *((OURS, tag) for tag in packet.values(OURS))}
    if change is not None:
        # Our copies of the owner's tags go too, except what a tag that they added since needs.
        old = keywords_in(Packet(change.original, Path())).by_people
        new = {t for t in keywords.by_people - old if (LIGHTROOM, t) not in change.added}
        values |= set(change.added) - {pair for tag in new for pair in spellings(tag)}
    return [(field, value) for field, value in values if value in packet.values(field)]


def _only_ours(keywords: Keywords) -> list[tuple[str, str]]:
    """Return the values that stand for a model's tags, and for none of a person's."""
    needed = {pair for tag in keywords.by_people for pair in spellings(tag)}
    ours = keywords.by_model | keywords.removed
    return [pair for tag in ours for pair in spellings(tag) if pair not in needed]


def _keep_refusals(keywords: Keywords, picture: Path | None, cache: Cache) -> None:
    """The mark that shows a removed tag is about to go, and the tag must still stay out."""
    if keywords.removed and picture is not None:
        with suppress(UnreadablePicture):
            digest = identify(picture, cache)
            keep_verdicts((digest, tag, NO) for tag in keywords.removed)

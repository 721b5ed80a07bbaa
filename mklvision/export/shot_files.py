"""The keywords in all the files of one shot, each read once."""

import time
from pathlib import Path
from typing import NamedTuple

from mklvision.base.documents import read_bytes
from mklvision.export.keyword_edits import Edits, plan_edits
from mklvision.labels.xmp.embedded import Embedded
from mklvision.labels.xmp.keywords import Keywords, keywords_in
from mklvision.labels.xmp.ledger import Change, Ledger
from mklvision.labels.xmp.packet import Packet
from mklvision.model.annotation import Annotation
from mklvision.pictures.raw import is_raw
from mklvision.pictures.shots import Shot


class KeywordFile(NamedTuple):
    path: Path
    packet: Packet
    keywords: Keywords
    data: bytes | None = None
    """A sidecar's content; None for a picture, and for a sidecar that does not exist yet."""
    change: Change | None = None


class ShotFiles:
    def __init__(self, shot: Shot, ledger: Ledger) -> None:
        self.shot, self._inside = shot, {path: Embedded.of(path) for path in shot.files}
        self._files = {
            path: KeywordFile(path, inside.packet, keywords_in(inside.packet, flat=inside.flat))
            for path, inside in self._inside.items()
        }
        for path in filter(Path.exists, shot.sidecars):
            packet = Packet(data := read_bytes(path), path)
            change = ledger.follow(path, data)
            keywords = keywords_in(packet, change.tags if change else ())
            self._files[path] = KeywordFile(path, packet, keywords, data, change)
        self.keywords = Keywords.joined([file.keywords for file in self._files.values()])
        self.rejecting = [path for path, file in self._files.items() if file.keywords.rejected]
        """The files that the owner has taken a tag of ours out of."""

    def file(self, path: Path) -> KeywordFile:
        """Return one of the files. A new sidecar starts with what its picture says of itself."""
        if path not in self._files:
            packet = Packet(data := read_bytes(path) if path.exists() else None, path)
            if data is None:
                own = [file for file in self._inside if path.stem == file.name]
                raws = [file for file in self._inside if is_raw(file.name)]
                self._inside[(own or raws or self.shot.files)[0]].copy_to(packet)
            self._files[path] = KeywordFile(path, packet, keywords_in(packet), data)
        return self._files[path]

    def plan(self, path: Path, annotation: Annotation) -> Edits | None:
        if path not in self._files and not annotation.tags:
            return None
        file, embedded = self.file(path), path in self._inside
        # ExifTool writes later. Until it has, the picture's time keeps the commands the same.
        now = path.stat().st_mtime if embedded else time.time()
        now = max([now, *(added.time + 1e-3 for added in file.keywords.ours.values())])
        copied = file.change.added if file.change else ()
        return plan_edits(
            file.packet, file.keywords, self.keywords, annotation, now, copied, embedded
        )

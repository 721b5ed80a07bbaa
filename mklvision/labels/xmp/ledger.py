"""The record of what we changed in each sidecar, which lets `undo` restore it to the byte."""

import hashlib
import json
import os
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from mklvision.base.documents import read_bytes
from mklvision.base.errors import MklvisionError
from mklvision.base.records import open_records, place_key
from mklvision.labels.xmp.keywords import Keywords, keywords_in
from mklvision.labels.xmp.marks import Marks
from mklvision.labels.xmp.packet import Packet


@dataclass
class Change:
    original: bytes | None = None
    """The sidecar before our first change, or None if there was none."""
    checksum: str | None = None
    """Of what we last wrote; None once somebody else has written between our runs."""
    tags: list[str] = field(default_factory=list)
    added: list[tuple[str, str]] = field(default_factory=list)
    """Each (field, value) that we put in."""


def content_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Ledger:
    def __init__(self) -> None:
        self.records = open_records()

    def close(self) -> None:
        self.records.close()

    def recall(self, sidecar: Path) -> Change | None:
        query = "SELECT original, checksum, tags, added FROM sidecars WHERE path = ?"
        for original, checksum, tags, added in self.records.read(query, place_key(sidecar)):
            before = None if original is None else zlib.decompress(original)
            return Change(
                before, checksum, json.loads(tags), [(f, v) for f, v in json.loads(added)]
            )
        return None

    def follow(self, sidecar: Path, data: bytes) -> Change | None:
        """Like `recall`, but also take over the record of a sidecar that was moved here."""
        if change := self.recall(sidecar):
            return change
        by_content, by_name = self._of_missing_files
        candidates = by_content.get(content_hash(data), [])
        if not candidates and b"mklvision" in data:  # it was edited too
            marked = set(Marks.of(Packet(data, sidecar)).added)
            same_name = [(path, self.recall(path)) for path in by_name.get(sidecar.name, [])]
            candidates = [path for path, old in same_name if old and marked & set(old.tags)]
        for path in sorted(candidates, key=lambda path: -_shared_ending(path, sidecar)):
            if change := self.recall(path):
                query = "UPDATE sidecars SET path = ? WHERE path = ?"
                self.records.write(query, [(place_key(sidecar), place_key(path))])
                return change
        return None

    def note(self, sidecar: Path, change: Change) -> None:
        original = None if change.original is None else zlib.compress(change.original)
        lists = json.dumps(change.tags), json.dumps(change.added)
        row = place_key(sidecar), original, change.checksum, *lists
        self.records.write("REPLACE INTO sidecars VALUES (?, ?, ?, ?, ?)", [row])

    def forget(self, sidecar: Path) -> None:
        self.records.write("DELETE FROM sidecars WHERE path = ?", [[place_key(sidecar)]])

    def keywords(self, sidecar: Path) -> Keywords:
        """Read a sidecar. Our tags stay ours even if a program has dropped their marks."""
        try:
            packet = Packet(read_bytes(sidecar), sidecar)
        except OSError as error:
            raise MklvisionError(f"{sidecar} cannot be read: {error.strerror}.") from error
        return keywords_in(packet, (self.recall(sidecar) or Change()).tags)

    @cached_property
    def _of_missing_files(self) -> tuple[dict[str, list[Path]], dict[str, list[Path]]]:
        """The recorded paths that hold no file now, by their content's hash and by their name."""
        by_content, by_name = dict[str, list[Path]](), dict[str, list[Path]]()
        for stored, checksum in self.records.read("SELECT path, checksum FROM sidecars"):
            if not (path := Path(os.fsdecode(stored))).exists():
                by_content.setdefault(checksum, []).append(path)
                by_name.setdefault(path.name, []).append(path)
        return by_content, by_name


def _shared_ending(one: Path, other: Path) -> int:
    pairs = zip(reversed(one.parts), reversed(other.absolute().parts), strict=False)
    return sum(takewhile(bool, (a == b for a, b in pairs)))

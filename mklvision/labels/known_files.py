"""Where labelled pictures are, and which hashes stand for one picture.

Rotating a picture or saving it again gives it a new hash. These tables, in the history's file, tie
that hash to the old one, so that the picture keeps its answers.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path

from mklkernels.parallel import thread_map
from mklvision.base.cache import Cache
from mklvision.base.database import Database, RecordsUnavailable
from mklvision.base.errors import UnreadablePicture
from mklvision.base.remote import is_remote
from mklvision.pictures.identity import identify, turned_digests
from mklvision.pictures.thumbnails import is_saved_again, kept_miniature

FILES_SCHEMA = """
CREATE TABLE files (path BLOB PRIMARY KEY, digest TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX files_by_digest ON files (digest);
CREATE TABLE versions (digest TEXT PRIMARY KEY, picture TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX versions_by_picture ON versions (picture);
CREATE TABLE miniatures (digest TEXT PRIMARY KEY, pixels BLOB NOT NULL)
"""
_LOSSLESS = (".png", ".bmp", ".tif", ".tiff", ".ppm", ".pgm", ".gif")


class KnownFiles:
    def __init__(self, database: Database) -> None:
        self._database, self._real = database, lru_cache(maxsize=1024)(Path.resolve)

    @cached_property
    def cache(self) -> Cache:
        return Cache()

    def close(self) -> None:
        if "cache" in vars(self):
            self.cache.close()

    def versions(self, digest: str) -> list[str]:
        """Return all the hashes of a picture, this one first."""
        query = (
            "SELECT b.digest FROM versions a JOIN versions b USING (picture) "
            "WHERE a.digest = ?1 AND b.digest != ?1"
        )
        return [digest, *(other for (other,) in self._database.read(query, digest))]

    def paths(self, digest: str) -> list[Path]:
        """Return where a picture has been seen."""
        versions = self.versions(digest)
        query = f"SELECT path FROM files WHERE digest IN ({','.join('?' * len(versions))})"
        return [Path(os.fsdecode(path)) for (path,) in self._database.read(query, *versions)]

    def below(self, place: Path, nested: bool = True) -> list[str]:
        """Return the pictures seen at a path or in it; if `nested`, in its folders too."""
        start, separator = self._key(place / "x")[:-1], os.sep.encode()
        query = "SELECT path, digest FROM files WHERE path = ? OR (path > ? AND path < ?)"
        rows = self._database.read(query, start[:-1], start, start + b"\xff")
        return [digest for path, digest in rows if nested or separator not in path[len(start) :]]

    def find_all(
        self, hints: Mapping[str, Sequence[Path]], elsewhere: Iterable[Path] = ()
    ) -> dict[str, Path]:
        """Return the files that show these pictures now, in any version.

        Args:
            hints: By each picture's hash, where to look before the places that it was seen in.
            elsewhere: Files to go through while any picture is still missing.
        """
        found: dict[str, Path] = {}
        for digest, first in hints.items():
            for path in chain(first, self.paths(digest)):
                with suppress(UnreadablePicture, RecordsUnavailable):
                    now = identify(path, self.cache)
                    if now == digest or self._compare(digest, now, path):
                        found[digest] = path
                        break
        lost = {v: digest for digest in hints if digest not in found for v in self.versions(digest)}
        for path in elsewhere if lost else ():
            with suppress(UnreadablePicture):
                if (now := identify(path, self.cache)) in lost:
                    found.setdefault(lost[now], path)
            if len(found) == len(hints):
                break
        return found

    def note(self, pictures: Iterable[tuple[str, Path]]) -> None:
        """Store where pictures are, each as (hash, path)."""
        rows = [(self._key(path), digest) for digest, path in pictures]
        self._database.write("REPLACE INTO files VALUES (?, ?)", rows)

    def remember(self, pictures: Mapping[str, Path]) -> None:
        """Store where pictures are, and what it takes to know them after a change."""
        cache, query = self.cache, "SELECT 1 FROM miniatures WHERE digest = ?"

        def look(digest: str) -> tuple[str, list[str], bytes] | None:
            with suppress(UnreadablePicture):
                if identify(path := pictures[digest], cache) == digest:
                    turns = turned_digests(digest, path, cache)
                    return digest, turns, kept_miniature(digest, path, cache)
            return None

        new = [digest for digest in pictures if not self._database.read(query, digest)]
        found = list(filter(None, thread_map(look, new)))
        with self._database.transaction():
            self.note(pictures.items())
            for digest, turns, miniature in found:
                self._join([digest, *turns])
                self._database.write("REPLACE INTO miniatures VALUES (?, ?)", [(digest, miniature)])

    def follow(self, digest: str, path: Path) -> bool:
        """Notice if a known picture has changed in this place. Tell if it is known here as is."""
        rows = self._database.read("SELECT digest FROM files WHERE path = ?", self._key(path))
        if rows and rows[0][0] != digest:
            with suppress(UnreadablePicture):
                self._compare(rows[0][0], digest, path)
        return rows == [(digest,)]

    def _compare(self, before: str, now: str, path: Path) -> bool:
        """Tell whether the file shows the picture that had the hash `before`, and note it."""
        cache, versions = self.cache, self.versions(before)
        if now in versions:
            return True
        stored = self._database.read("SELECT pixels FROM miniatures WHERE digest = ?", before)
        lossy = path.suffix.lower() not in _LOSSLESS
        if set(versions) & set(turned_digests(now, path, cache)) or (
            stored and is_saved_again(stored[0][0], kept_miniature(now, path, cache), lossy)
        ):
            self._join([before, now])
            return True
        return False

    def _join(self, digests: Sequence[str]) -> None:
        marks = ",".join("?" * len(digests))
        with self._database.transaction():
            query = f"SELECT DISTINCT picture FROM versions WHERE digest IN ({marks})"
            pictures = [picture for (picture,) in self._database.read(query, *digests)]
            first, *others = pictures or digests[:1]
            query = "UPDATE versions SET picture = ? WHERE picture = ?"
            self._database.write(query, [(first, other) for other in others])
            self._database.write(
                "REPLACE INTO versions VALUES (?, ?)", [(d, first) for d in digests]
            )

    def _key(self, path: Path) -> bytes:
        if not is_remote(path):
            path = self._real(path.absolute().parent) / path.name
        return os.fsencode(path)

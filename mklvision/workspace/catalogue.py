"""A folder's pictures, described in the background."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from mklkernels.parallel import on_all_cores
from mklvision.base.cache import Cache
from mklvision.base.errors import MklvisionError, UnreadablePicture
from mklvision.base.progress import silent
from mklvision.base.settings import Config
from mklvision.labels.store import LabelStore
from mklvision.labels.xmp.removals import Removals
from mklvision.model.names import NameScorer
from mklvision.pictures.decoding import Picture
from mklvision.pictures.finding import find_pictures, mixed_order
from mklvision.pictures.identity import identify, signature
from mklvision.pictures.thumbnails import kept_thumbnail
from mklvision.views.described import Described
from mklvision.views.extraction import Extractor
from mklvision.views.networks.download import stopping_downloads
from mklvision.views.networks.hub import with_pinned_networks
from mklvision.views.sampling import find_vocabularies, sample_size, stored_vocabularies
from mklvision.views.sources import Sources
from mklvision.views.vocabulary import Vocabulary
from mklvision.workspace.space import FeatureSpace

logger = logging.getLogger(__name__)

_CHUNK = 64
_RETRY = 1.0  # seconds between looks at a folder that is away


class _Stopped(Exception):
    pass


class Catalogue:
    """Other threads may read its attributes at any time."""

    def __init__(self, folder: Path, config: Config, store: LabelStore) -> None:
        self.folder, self.config, self.cache = folder, config, Cache()
        self.space: FeatureSpace | None = None
        """What is described so far. Until there are visual words, it has only the other views."""
        self.vocabularies: dict[str, Vocabulary] | None = None
        self.places = store.places()
        """Where each picture was last seen, by its hash."""
        self.copies: dict[Path, str] = {}
        """The hash of every file that is there."""
        self.gone: set[str] = set()
        """The pictures in `space` that no file showed at the last look."""
        self.unreadable: dict[Path, str] = {}
        self.failure: str | None = None
        self.done = self.changes = 0
        """How many files are indexed, and how many looks at the folder have found a change."""
        self._last: tuple[dict[Path, str], set[Path]] = {}, set()
        self._store, self._extractor = store, Extractor(Sources(config, self.cache), {}, [])
        self._stored = dict(self.places)
        self._seen: dict[Path, tuple[int, int, int]] = {}
        self._wake, self._idle, self._stop = threading.Event(), threading.Event(), threading.Event()
        self.files = self._list()
        """In a fixed order that is as good as random, so that any first part is a fair sample."""
        self._thread = threading.Thread(target=self._run, name="catalogue", daemon=True)
        self._thread.start()

    @property
    def is_away(self) -> bool:
        """Whether the folder is gone or empty, as that of a disconnected drive is."""
        try:
            return not any(self.folder.iterdir())
        except OSError:
            return True

    @property
    def is_busy(self) -> bool:
        return not self._idle.is_set()

    def refresh(self) -> None:
        """Look for new, moved and changed pictures, and try again after a failure."""
        self._idle.clear()
        self._wake.set()

    def wait(self, seconds: float | None = None) -> bool:
        """Wait until every picture is described. Tell whether that came to pass."""
        finished = self._idle.wait(seconds)
        if self.failure is not None:
            raise MklvisionError(self.failure)
        return finished

    def close(self) -> None:
        self._stop.set()
        self._wake.set()
        with stopping_downloads():
            self._thread.join()
        self.cache.close()

    def identify(self, path: Path) -> str | None:
        """Return the hash of a file that may not have had its turn, so that it can be labelled."""
        with suppress(UnreadablePicture):
            digest = identify(path, self.cache)
            self.places.setdefault(digest, path)
            return digest
        return None

    def keep(self, pictures: dict[str, Path]) -> None:
        """Store where these pictures are."""
        self.places.update(pictures)
        if moved := {d: path for d, path in pictures.items() if self._stored.get(d) != path}:
            self._store.place(moved)
            self._stored |= moved

    def describe(self, picture: Picture) -> Described:
        """Return the views that `space` has, for any picture."""
        return self._extractor.describe(picture)

    def name_of(self, digest: str) -> str:
        path = self.places.get(digest, Path(digest))
        return (
            str(path.relative_to(self.folder) if path.is_relative_to(self.folder) else path)
            .encode(errors="replace")
            .decode()
        )

    def show(self, digest: str) -> bytes:
        """Return a picture's thumbnail. If its file is not as it was, say so, and look for it."""
        path = self.places.get(digest, Path(digest))
        try:
            if not path.exists():
                raise UnreadablePicture("moved or deleted")
            if identify(path, self.cache) != digest:
                raise UnreadablePicture("replaced by another picture")
            return kept_thumbnail(digest, path, self.cache)
        except UnreadablePicture:
            if digest not in self.gone and not self.is_busy:
                self.refresh()
            raise

    def _list(self) -> list[Path]:
        return sorted(find_pictures(self.folder), key=mixed_order)

    def _run(self) -> None:
        while not self._stop.is_set():
            self._wake.clear()
            self._idle.clear()
            self.failure = None
            try:
                self._pause_while_away()
                self._update()
            except _Stopped:
                break
            except Exception as error:  # the screen must say so, whatever it was
                self.failure = str(error) or type(error).__name__
                logger.error(self.failure, exc_info=not isinstance(error, MklvisionError))
            if not self._wake.is_set():
                self._idle.set()
            self._wake.wait()

    def _pause_while_away(self) -> bool:
        """Tell whether there was a pause."""
        paused = False
        while self.is_away and not self._stop.wait(_RETRY):
            paused = True
        if self._stop.is_set():
            raise _Stopped
        return paused

    def _update(self) -> None:
        self.files = files = self._list()
        self._stored = self._store.places()
        self.places.update(self._stored)
        labelled = [self.places[d] for d in sorted(self._store.labelled()) if d in self.places]
        there = set(files)
        self.copies = {path: digest for path, digest in self.copies.items() if path in there}
        self.unreadable = {path: why for path, why in self.unreadable.items() if path in there}
        self._seen = {path: marks for path, marks in self._seen.items() if path in there}
        if self.vocabularies is None:
            self._seen.clear()
            self._begin(files[: sample_size(self.config)])
        # Imported labels may be of pictures elsewhere.
        wanted = dict.fromkeys([*filter(Path.is_file, labelled), *files])
        waiting = [path for path in wanted if self._has_changed(path)]
        self.done = len(files) - len(there.intersection(waiting))
        for chunk in self._describe(waiting, self._extractor):
            assert self.space is not None
            self.space = self.space.grown(chunk)
            self.done = min(self.done + len(chunk), len(files))
            if self._wake.is_set():  # labels were imported, and their pictures go first
                return
        # Of copies, one that is still there stands for the picture.
        self.keep({d: p for p, d in self.copies.items() if self.copies.get(self.places[d]) != d})
        with closing(Removals(self._store.history)) as removals:
            for path, digest in self.copies.items():
                removals.check(digest, path)
        self.gone = set(self.space.digests if self.space else ()).difference(self.copies.values())
        if (found := (dict(self.copies), set(self.unreadable))) != self._last:
            self._last, self.changes = found, self.changes + 1

    def _has_changed(self, path: Path) -> bool:
        try:
            return path not in self._seen or self._seen[path] != signature(path.stat())
        except OSError:
            return True

    def _begin(self, sample: list[Path]) -> None:
        """Get visual words and a space from a sample. Meanwhile the other views serve."""
        if not sample:
            raise MklvisionError(f"There are no pictures in {self.folder}.")
        self.config = with_pinned_networks(self.config)
        if self.config.names:  # the first use embeds the everyday words, which takes a while
            NameScorer.of([], self.config, self.cache)
        sources, known = Sources(self.config, self.cache), set(self.places)
        vocabularies = stored_vocabularies(sources, known) if known else {}
        if vocabularies.keys() != self.config.used_vocabularies.keys():
            self._describe_early(sample, sources)
            pictures = {self.copies[path]: path for path in sample if path in self.copies}
            vocabularies = find_vocabularies(sources, pictures, silent)
        extractor = Extractor(sources, vocabularies, self.config.all_views)
        described = [r for chunk in self._describe(sample, extractor) for r in chunk if not r.error]
        self._publish(self.config, extractor, described, vocabularies)

    def _describe_early(self, sample: list[Path], sources: Sources) -> None:
        config = self.config.with_views(
            [n for n, v in self.config.views.items() if not v.vocabulary]
        )
        extractor, described = Extractor(sources, {}, config.all_views), list[Described]()
        for chunk in self._describe(sample, extractor, hold=True):
            described += [result for result in chunk if result.error is None]
            self.done = len(described)
            if config.views and len(described) > 1.4 * len(self.space or ()):
                self._publish(config, extractor, described)
            elif self.space is not None:
                self.space = self.space.grown(chunk)

    def _publish(
        self,
        config: Config,
        extractor: Extractor,
        described: list[Described],
        vocabularies: dict[str, Vocabulary] | None = None,
    ) -> None:
        if not described:
            raise MklvisionError(f"None of the pictures in {self.folder} can be read.")
        space = FeatureSpace.of(config, described, len(self.files))
        self._extractor, self.vocabularies, self.space = extractor, vocabularies, space

    def _describe(
        self, paths: list[Path], extractor: Extractor, hold: bool = False
    ) -> Iterator[list[Described]]:
        def with_thumbnail(result: Described) -> Described:
            if result.error is None and isinstance(result.picture, Path):
                with suppress(UnreadablePicture):
                    kept_thumbnail(result.digest, result.picture, self.cache)
            return result

        start, size = 0, _CHUNK // 2
        while start < len(paths):
            began, part = time.monotonic(), paths[start : start + size]
            chunk = list(on_all_cores(with_thumbnail, list(extractor.stream(part, hold))))
            if self._pause_while_away():
                continue  # these failed for the drive, not for themselves
            for path, result in zip(part, chunk, strict=True):
                self._record(path, result, final=not hold)
            self.keep({r.digest: p for p, r in zip(part, chunk, strict=True) if r.error is None})
            yield chunk
            # Pictures from the cache come so fast that larger steps pay.
            start, size = (
                start + size,
                16 * _CHUNK if time.monotonic() - began < size / 200 else _CHUNK,
            )

    def _record(self, path: Path, result: Described, final: bool) -> None:
        if result.error is not None:
            self.unreadable[path] = result.error
            self.copies.pop(path, None)
        else:
            self.unreadable.pop(path, None)
            self.copies[path] = result.digest
            if final:
                self._seen[path] = result.signature

"""A picture job as a Ray Data pipeline, a window of pictures at a time.

The driver keeps every result in its own cache, so a new run sends only what is missing. Workers get
paths. Where they find nothing there, or another file, the driver sends the files' bytes instead.
"""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mklkernels.parallel import thread_map
from mklvision.base.cache import Cache
from mklvision.base.device import CPU, use_device
from mklvision.base.errors import UnreadablePicture
from mklvision.base.remote import absolute, is_remote
from mklvision.base.settings import AnyNetwork
from mklvision.cluster.sending import Parcel, Sender
from mklvision.cluster.streaming import stream
from mklvision.pictures.decoding import Picture, Upload, open_file
from mklvision.pictures.identity import Signature, entries_for, known_digest, signature_of
from mklvision.views.described import Described
from mklvision.views.jobs import Job
from mklvision.views.networks import Converted, provide

logger = logging.getLogger(__name__)

_CHUNK, _QUICK_CHUNK = 64, 256  # the second for hashing, and for GPUs
_WINDOW, _WINDOW_PER_CPU = 4096, 512
_WINDOW_BYTES = 10**9
_ASKING = 16  # threads that wait for a store


@dataclass(slots=True)
class _Slot:
    picture: Picture
    signature: Signature | None = None
    """The file's, as the driver sees it."""
    result: Described | None = None
    sent: Picture | None = None


class Placement(NamedTuple):
    """Where a job's networks run."""

    device: str
    network: Callable[[AnyNetwork], Converted]
    resources: dict[str, float]
    """What each task asks Ray for."""


class Pipeline:
    def __init__(
        self, job: Job, cache: Cache, sender: Sender, place: Placement, cpus: Callable[[], int]
    ) -> None:
        self._job, self._cache, self._cpus = job, cache, cpus
        self._sender, self._place = sender, place
        self._parcel: Parcel = []
        self._sending_bytes = False

    def run(self, pictures: Iterable[Picture]) -> Iterator[Described]:
        pictures, window = iter(pictures), deque[_Slot]()
        while window or self._fill(window, pictures):
            with closing(self._work(self._to_send(window))) as steps:
                for _ in steps:
                    while window and (result := window[0].result):
                        window.popleft()
                        yield result

    def _fill(self, window: deque[_Slot], pictures: Iterator[Picture]) -> bool:
        held = 0
        for picture in islice(pictures, max(_WINDOW, _WINDOW_PER_CPU * self._cpus())):
            window.append(_Slot(picture))
            if (held := held + _size(picture)) > _WINDOW_BYTES:
                break
        remote = any(is_remote(slot.picture) for slot in window)
        list(thread_map(self._recall, window, _ASKING if remote else 1))
        return bool(window)

    def _recall(self, slot: _Slot) -> None:
        if not isinstance(path := slot.picture, Path):
            return
        try:
            digest, slot.signature = known_digest(path, self._cache)
        except UnreadablePicture:
            self._do_here([slot])
            return
        if (
            digest
            and slot.signature
            and (views := self._job.recall(digest, self._cache)) is not None
        ):
            slot.result = Described(path, digest, views, signature=slot.signature)

    def _to_send(self, window: Iterable[_Slot]) -> list[_Slot]:
        slots, held = [slot for slot in window if slot.result is None], 0
        if self._sending_bytes and self._job.key is None:
            self._do_here(slots)
        for count, slot in enumerate(slots):
            if held > _WINDOW_BYTES:
                del slots[count:]
                break
            slot.sent = path = slot.picture
            if isinstance(path, Path) and slot.result is None:
                slot.sent = self._read(slot, path) if self._sending_bytes else absolute(path)
                held += _size(slot.sent)
        return [slot for slot in slots if slot.result is None]

    def _read(self, slot: _Slot, path: Path) -> Picture:
        with suppress(OSError, UnreadablePicture):
            slot.signature = signature_of(path)
            with open_file(path) as file:
                return Upload(file.read(), path.name)
        self._do_here([slot])
        return path

    def _work(self, slots: list[_Slot]) -> Generator[None]:
        """Fill in results, and yield whenever there may be new ones."""
        yield
        if not slots:
            return
        is_quick = self._job.key is None or self._place.device != CPU
        chunks = list(_tapering(slots, _QUICK_CHUNK if is_quick else _CHUNK, self._cpus()))
        handed = map(_handed_over, chunks)
        with closing(stream(self._packed(), handed, self._place.resources)) as answers:
            for number, results in answers:
                if not self._take(chunks[number], results):
                    return
                yield

    def _take(self, chunk: list[_Slot], results: list[Described]) -> bool:
        """Accept a chunk's results. Return False if the files turn out to need sending."""
        entries, doubted = dict[str, bytes](), list[_Slot]()
        for slot, result in zip(chunk, results, strict=True):
            if isinstance(path := slot.picture, Path):
                own = slot.signature or result.signature
                if not self._sending_bytes and (result.error or result.signature[:2] != own[:2]):
                    doubted.append(slot)
                    continue
                result = replace(result, signature=own)
                if result.error is None:
                    entries |= entries_for(path, own, result.digest) | self._job.entries(result)
            slot.result = replace(result, picture=slot.picture)
        if entries:
            self._cache.put(entries)
        if len(doubted) == len(chunk):
            self._do_here([first := doubted.pop(0)])
            if first.result and first.result.error is None:
                self._sending_bytes = True
                if self._job.key:
                    logger.info(
                        "Some workers cannot read the pictures, so they are sent from here."
                    )
                return False
        self._do_here(doubted)
        return True

    def _do_here(self, slots: list[_Slot]) -> None:
        results = self._job.run([slot.picture for slot in slots], self._cache) if slots else ()
        for slot, result in zip(slots, results, strict=True):
            slot.result = result

    def _packed(self) -> Parcel:
        """Workers get the driver's network, so they need no hub and give the same numbers."""
        if not self._parcel:
            config = self._job.config
            used = config.networks.values() if config else ()
            networks = [(settings, self._place.network(settings)) for settings in used]
            self._parcel = self._sender.pack(
                partial(_run_job, self._job.run, networks, self._place.device)
            )
        return self._parcel


def _tapering(slots: list[_Slot], most: int, cpus: int) -> Iterator[list[_Slot]]:
    """Yield chunks that get smaller toward the end, so that the workers finish together."""
    first = 0
    while first < len(slots):
        size = min(most, max(most // 16, (len(slots) - first) // (2 * cpus)))
        yield slots[first : (first := first + size)]


def _size(picture: Picture) -> int:
    if isinstance(picture, Path):
        return 0
    return len(picture.data) if isinstance(picture, Upload) else 4 * picture.width * picture.height


def _handed_over(chunk: list[_Slot]) -> list[Picture | None]:
    """Return what the workers get. The slots let go of it, as it may be whole files."""
    sent = [slot.sent for slot in chunk]
    for slot in chunk:
        slot.sent = None
    return sent


def _run_job(
    run: Callable[[Iterable[Picture], Cache], Iterator[Described]],
    networks: list[tuple[AnyNetwork, Converted]],
    device: str,
    pictures: list[Picture],
) -> list[Described]:
    use_device(device)
    for network in networks:
        provide(*network)
    return [replace(result, picture=Path()) for result in run(pictures, _own_cache())]


_own_cache = cache(Cache)

"""The pictures that wait, and a thread for each core that tags or locates them.

A thread takes its share of all that wait, from whatever requests: scoring several at once costs
little more than one.
"""

import asyncio
import logging
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import NamedTuple

from mklapps.server.limits import Limits, Refusal
from mklkernels.parallel import become_worker, count_threads
from mklvision import Annotation, Located, MklvisionError, Tagger
from mklvision.base import Cache
from mklvision.pictures import Upload

logger = logging.getLogger("mklvision")

_MOST_AT_ONCE = 8
_REQUESTS_HELD = 4  # of the largest size


class Work(NamedTuple):
    """What to do with a picture. Pictures with equal work can share a batch."""

    tagger: Tagger
    locate: bool = False
    everything: bool = False
    """As for `Tagger.locate`."""

    def stream(self, pictures: Iterable[Upload]) -> Iterator[Located]:
        """Without `locate`, a result has only its annotation."""
        if self.locate:
            return self.tagger.stream_located(pictures, self.everything)
        return map(Located, self.tagger.stream(pictures))


class _Waiting(NamedTuple):
    work: Work
    picture: Upload
    answer: Future[Located]


class Queue:
    def __init__(self, limits: Limits) -> None:
        self._limits, self._threads = limits, count_threads(None)
        self._waiting: deque[_Waiting] = deque()
        self._changed = threading.Condition()
        self._bytes = self.pictures = 0
        # Closing the cache's last connection writes it out, so one stays open.
        self._cache = Cache()
        for _ in range(self._threads):
            threading.Thread(target=self._work, daemon=True).start()

    @property
    def is_full(self) -> bool:
        return self.pictures >= self._limits.queue

    @contextmanager
    def room(self, pictures: int, size: int) -> Iterator[None]:
        """Hold places for a request, or refuse it. Only the event loop may call this."""
        if self.pictures and (
            self.pictures + pictures > self._limits.queue
            or self._bytes + size > _REQUESTS_HELD * self._limits.megabytes * 10**6
        ):
            raise Refusal(503, "Too many pictures are waiting. Send these again shortly.")
        self.pictures, self._bytes = self.pictures + pictures, self._bytes + size
        try:
            yield
        finally:
            self.pictures, self._bytes = self.pictures - pictures, self._bytes - size

    async def run(self, work: Work, pictures: list[Upload]) -> list[Located]:
        waiting = [_Waiting(work, picture, Future()) for picture in pictures]
        with self._changed:
            self._waiting.extend(waiting)
            self._changed.notify(len(waiting))
        return await asyncio.gather(*(asyncio.wrap_future(each.answer) for each in waiting))

    def _work(self) -> None:
        become_worker()
        while True:
            _answer([each for each in self._take() if each.answer.set_running_or_notify_cancel()])

    def _take(self) -> list[_Waiting]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting)
            share = min(-(-len(self._waiting) // self._threads), _MOST_AT_ONCE)
            batch = [self._waiting.popleft()]
            while len(batch) < share and self._waiting[0].work == batch[0].work:
                batch.append(self._waiting.popleft())
            return batch


def _answer(batch: list[_Waiting]) -> None:
    if len(batch) > 1:
        with suppress(Exception):  # one by one, it shows which picture is at fault
            results = list(batch[0].work.stream([each.picture for each in batch]))
            for each, result in zip(batch, results, strict=True):
                each.answer.set_result(result)
            return
    for work, picture, answer in batch:
        try:
            (result,) = work.stream([picture])
            answer.set_result(result)
        except MklvisionError as error:
            answer.set_exception(error)
        except Exception as error:  # the thread must live on
            logger.error(f"Could not describe {picture}: {error!r}")
            answer.set_result(Located(Annotation(None, error="it could not be described")))

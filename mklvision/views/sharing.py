"""Sharing a long job among processes, where Python's lock would leave cores idle.

A job begins on this process's threads. If it lasts, and its pictures go by quickly enough for the
lock to matter, helpers start meanwhile and take over once they are ready. So a short job pays
nothing. A helper that fails costs only time, as its pictures are then done here.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, NamedTuple

from mklkernels.parallel import batches, count_threads, limit_cores, on_all_cores, thread_map
from mklvision.base.cache import Cache
from mklvision.base.device import CPU, current_device, free_memory, use_device
from mklvision.base.settings import AnyNetwork, Config
from mklvision.pictures.decoding import Picture
from mklvision.views.described import Described
from mklvision.views.gpu import gpu_batch

if TYPE_CHECKING:
    from mklvision.base.processes import Helper
    from mklvision.views.networks import Converted

logger = logging.getLogger(__name__)

Run = Callable[[Iterable[Picture], Cache], Iterator[Described]]

_AFTER = 1.0  # seconds from the first result
_LEAST_RATE = 40  # pictures a second; with fewer, the lock is free most of the time
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)


class Plan(NamedTuple):
    helpers: int
    threads: int
    """In each helper."""
    pictures: int
    """How many a thread takes at a time."""

    @classmethod
    def of(cls, config: Config, device: str, cores: int) -> Plan:
        """Each helper loads the networks, so there are no more than the free memory holds twice."""
        import psutil

        threads, pictures, size = (4, 16, 1e9) if device == CPU else (2, gpu_batch(config), 2e9)
        memory = min(psutil.virtual_memory().available, free_memory(device))
        helpers = min(cores // threads, int(memory / (2 * size)))
        return cls(helpers, -(-cores // max(helpers, 1)), pictures)


def shared_out(
    run: Run, config: Config, pictures: Iterable[Picture], cache: Cache
) -> Iterator[Described]:
    """Yield what `run` would."""
    pictures = iter(pictures)
    with closing(_Team(run, config)) as team:
        for result in run(team.until_ready(pictures), cache):
            team.note(result)
            yield result
        yield from team.finish(pictures, cache)


class _Team:
    def __init__(self, run: Run, config: Config) -> None:
        self._run, self._config = run, config
        self._device = current_device() if config.networks else CPU
        self._helpers: list[Helper] = []
        self._starting: list[Future[None]] = []
        self._began, self._count, self._may_start = 0.0, 0, True
        self._plan, self._has_warned = Plan(0, 0, 0), False

    def until_ready(self, pictures: Iterator[Picture]) -> Iterator[Picture]:
        for picture in pictures:
            yield picture
            if self._starting and all(start.done() for start in self._starting):
                return

    def note(self, result: Described) -> None:
        """Count a result, and start the helpers when it is time."""
        self._began, self._count = self._began or time.monotonic(), self._count + 1
        self._may_start &= isinstance(result.picture, Path)  # others are dear to send
        elapsed = time.monotonic() - self._began
        if self._may_start and elapsed >= _AFTER and self._count >= _LEAST_RATE * elapsed:
            self._may_start, self._plan = (
                False,
                Plan.of(self._config, self._device, count_threads(None)),
            )
            if self._plan.helpers > 1:
                self._start()

    def finish(self, pictures: Iterator[Picture], cache: Cache) -> Iterator[Described]:
        if not self._helpers:
            return
        from mklvision.base.processes import ProcessLost

        idle: SimpleQueue[Helper] = SimpleQueue()
        for helper in self._helpers:
            idle.put(helper)

        def hand_over(chunk: list[Picture]) -> list[Described]:
            helper = idle.get()
            try:
                return list(helper.apply(chunk))
            except ProcessLost:
                results = list(self._run(chunk, cache))  # an error of the job's own is raised here
                if not self._has_warned:
                    self._has_warned = True
                    logger.warning("A helper process has ended, so this goes on more slowly.")
                return results
            finally:
                idle.put(helper)

        count, threads, size = self._plan
        for results in on_all_cores(hand_over, batches(pictures, threads * size), count, 2 * count):
            yield from results

    def close(self) -> None:
        for helper in self._helpers:
            helper.close()

    def _start(self) -> None:
        from mklvision.base.processes import Helper, packed
        from mklvision.views.networks import converted

        networks = [(settings, converted(settings)) for settings in self._config.networks.values()]
        parcel = packed(partial(_prepare, self._run, networks, self._device, self._plan))
        self._helpers = [Helper(_ONE_THREAD) for _ in range(self._plan.helpers)]
        pool = ThreadPoolExecutor(len(self._helpers))
        self._starting = [pool.submit(helper.set_up, parcel) for helper in self._helpers]
        pool.shutdown(wait=False)


def _prepare(
    run: Run, networks: list[tuple[AnyNetwork, Converted]], device: str, plan: Plan
) -> Callable[[list[Picture]], list[Described]]:
    """In a helper, load the networks and return what it does with each chunk."""
    from mklvision.views.networks import load_network, provide

    use_device(device)
    limit_cores(plan.threads)
    for settings, network in networks:
        provide(settings, network)
        load_network(settings, device)
    cache = Cache()

    def work(chunk: list[Picture]) -> list[Described]:
        parts = batches(chunk, -(-len(chunk) // plan.threads))
        return [r for part in thread_map(lambda p: list(run(p, cache)), parts) for r in part]

    return work

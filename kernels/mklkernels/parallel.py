"""Run a function over chunks of work on all cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from itertools import batched, islice

from threadpoolctl import threadpool_limits

_worker = threading.local()
_granted: int | None = None


def limit_cores(cores: int) -> None:
    """Take no more in this process than a scheduler has granted it."""
    global _granted
    _granted = cores


def count_threads(n_jobs: int | None) -> int:
    """Return `n_jobs`, or for None and -1 the number of cores that this process may run on."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    if _granted is not None:
        return _granted
    return os.process_cpu_count() or 1


def thread_map[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    n_jobs: int | None = None,
    ahead: int = 0,
) -> Iterator[Result]:
    """Yield `function(item)` in order, reading `ahead` items ahead, or else four for each thread.

    `n_jobs` of None or -1 means all cores. Inside a worker the map runs serially, so nested maps
    never start more threads than there are cores.
    """
    threads = count_threads(n_jobs)
    if threads == 1 or hasattr(_worker, "abandoned"):
        yield from map(function, items)
        return
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(
        threads, initializer=setattr, initargs=(_worker, "abandoned", abandoned)
    )
    submitted = (pool.submit(function, item) for item in items)
    try:
        pending: deque[Future[Result]] = deque(islice(submitted, ahead or 4 * threads))
        while pending:
            result = pending.popleft().result()
            pending.extend(islice(submitted, 1))
            yield result
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def batches[Item](items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Yield the items in lists of `size`. The last may be shorter."""
    return map(list, batched(items, size, strict=False))


def on_all_cores[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    n_jobs: int | None = None,
    ahead: int = 0,
) -> Iterator[Result]:
    """Like `thread_map`, with one thread for each item's matrix products.

    That avoids crowding the cores, and makes results the same for any number of them.
    """
    with one_blas_thread():
        yield from thread_map(function, items, n_jobs, ahead)


def one_blas_thread() -> AbstractContextManager[object]:
    # Setting the limit takes milliseconds, and a worker's owner has done it.
    return nullcontext() if hasattr(_worker, "abandoned") else threadpool_limits(1, "blas")


def become_worker() -> None:
    """Make this thread one of several that share the cores: its maps run serially from now on."""
    _worker.abandoned = threading.Event()
    threadpool_limits(1, "blas")


def stop_if_abandoned() -> None:
    """End a long task whose caller has left. Ctrl-C itself reaches only the main thread."""
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise CancelledError

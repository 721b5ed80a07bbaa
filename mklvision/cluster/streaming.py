"""Mapping a function over chunks with Ray Data."""

import atexit
import logging
import pickle
import secrets
import threading
from collections import deque
from collections.abc import Generator, Iterable
from typing import Any

import ray.data
from ray.experimental import internal_kv

from mklvision.cluster.sending import Parcel, attempt, explained, opened_answer


def stream(
    parcel: Parcel, chunks: Iterable[Any], resources: dict[str, float]
) -> Generator[tuple[int, Any]]:
    """Yield each chunk's number and result, in any order.

    If the caller leaves, the chunks under way are waited for and the others are skipped. Ray Data
    would cancel them, which aborts the whole process if it meets a task that is just ending.
    """
    stop, thread = f"mklvision-stop-{secrets.token_hex(8)}", threading.current_thread()
    # With a GPU, Ray would by default end a worker after each task, and its networks with it.
    dataset = _dataset(chunks).map(_run_chunk, fn_args=[parcel, stop], max_calls=0, **resources)
    batches = iter(dataset.iter_batches(batch_size=None, prefetch_batches=0))

    def finish() -> None:
        atexit.unregister(finish)
        if ray.is_initialized():
            internal_kv._internal_kv_put(stop, b"1")
            deque(batches, maxlen=0)
            internal_kv._internal_kv_del(stop)

    atexit.register(finish)  # once Python is shutting down, an open dataset hangs it
    with explained():
        try:
            for batch in batches:
                for number, data in zip(batch["chunk"], batch["data"], strict=True):
                    yield number, opened_answer(pickle.loads(data))
        finally:
            # The garbage collector may come here in Ray's own thread, which cannot wait for itself.
            if threading.current_thread() is thread:
                finish()


def _dataset(chunks: Iterable[Any]) -> Any:
    rows = [{"chunk": number, "data": pickle.dumps(chunk)} for number, chunk in enumerate(chunks)]
    dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
    dataset.context.enable_progress_bars = dataset.context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    return dataset


def _run_chunk(row: dict[str, Any], parcel: Parcel, stop: str) -> dict[str, Any]:
    # What is unpickled here and on the driver was pickled by the other, in this run.
    stopped = internal_kv._internal_kv_exists(stop)
    answer = None if stopped else attempt(parcel, pickle.loads(row["data"]))
    return row | {"data": pickle.dumps(answer)}

"""Features that are too large for one worker, as rows that stay on several."""

import itertools
import threading
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import ray

from mklkernels import Features
from mklkernels.parallel import thread_map
from mklkernels.workers import ShardLost
from mklvision.base.errors import MklvisionError
from mklvision.cluster.builds import mismatch, own_build
from mklvision.cluster.sending import explained, follow_grant

_PIECE = 8 * 2**20
_SECONDS = 300


class _Holder:
    """The actor. It runs one call at a time, so it takes one core while it is in use."""

    def make_room(self, build: str, first: Features, n: int) -> None:
        if build != own_build():
            raise mismatch(ray.util.get_node_ip_address(), f"mklvision {own_build()}", build)
        follow_grant()
        self._features = first.take(np.zeros(n, np.int64))
        self._objects: dict[int, Any] = {}

    def fill(self, at: int, piece: Features) -> None:
        rows = slice(at, at + piece.shape[1])
        self._features.dense[rows], self._features.counted[rows] = piece.dense, piece.counted

    def open(self, number: int, make: Callable[[Features], Any]) -> None:
        self._objects[number] = make(self._features)

    def call(self, number: int, method: str, arguments: tuple[Any, ...]) -> Any:
        return getattr(self._objects[number], method)(*arguments)

    def drop(self, number: int) -> None:
        self._objects.pop(number, None)


# It reserves no CPU, or the tasks between its turns could find none.
_Actor: Any = ray.remote(num_cpus=0, scheduling_strategy="SPREAD")(_Holder)


class HeldRows:
    """Every so-manyth row. If its worker is lost, another gets them from the driver's copy."""

    def __init__(self, features: Features, rows: slice) -> None:
        self._features, self.rows = features, rows
        self._lock, self._numbers = threading.Lock(), itertools.count()
        self._actor = self._place()

    def open(self, make: Callable[[Features], Any]) -> _Proxy:
        actor, number = self._actor, next(self._numbers)
        self.wait(actor, actor.open.remote(number, make))
        return _Proxy(self, actor, number)

    def wait(self, actor: Any, answer: Any) -> Any:
        with explained():
            try:
                return ray.get(answer)
            except ray.exceptions.RayActorError:
                with self._lock:
                    if self._actor is actor:
                        self._actor = self._place()
        raise ShardLost

    def _place(self) -> Any:
        features, rows = self._features, np.arange(self._features.shape[1])[self.rows]
        size = features.nbytes * len(rows) // features.shape[1]
        actor, step = _Actor.options(memory=size).remote(), len(rows) * _PIECE // size + 1
        with explained():
            ready = actor.make_room.remote(own_build(), features.take(rows[:1]), len(rows))
            if not ray.wait([ready], timeout=_SECONDS)[0]:
                raise _no_room(size, "one of its nodes")
            ray.get(ready)
            for at in range(0, len(rows), step):
                ray.get(actor.fill.remote(at, features.take(rows[at : at + step])))
        return actor


class _Proxy:
    def __init__(self, shard: HeldRows, actor: Any, number: int) -> None:
        self._where = shard, actor, number
        weakref.finalize(self, _drop, actor, number).atexit = False

    def __call__(self, method: str, *arguments: object) -> Callable[[], Any]:
        shard, actor, number = self._where
        return partial(shard.wait, actor, actor.call.remote(number, method, arguments))


def _drop(actor: Any, number: int) -> None:
    if ray.is_initialized():
        actor.drop.remote(number)


def deal(features: Features, count: int) -> list[HeldRows]:
    """Rows are dealt like cards, so that sorted data gives every shard all kinds."""
    if features.nbytes > ray.cluster_resources().get("memory", 0):
        raise _no_room(features.nbytes, "all its nodes together")
    return list(thread_map(lambda k: HeldRows(features, slice(k, None, count)), range(count), 8))


def _no_room(size: int, where: str) -> MklvisionError:
    return MklvisionError(
        f"The cluster has no room for {size / 1e9:.1f} GB of features on {where}. Add nodes, or "
        "lower training.rank or MKLVISION_WORKER_GB."
    )

"""Sending a function to the workers. Its large arrays go into the object store once each."""

import io
import os
import pickle
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import ray
from ray.cloudpickle import Pickler
from threadpoolctl import threadpool_limits

from mklkernels.parallel import limit_cores
from mklvision.base.errors import MklvisionError
from mklvision.base.remote import SETTINGS
from mklvision.cluster.builds import check_nodes, mismatch, own_build
from mklvision.views.jobs import checksum

_LARGE = 2**20
_OWN = MklvisionError, ValueError, OSError, MemoryError

Parcel = list[Any]
"""One reference. In a list, Ray leaves it to the worker to fetch."""


class Sender:
    def __init__(self) -> None:
        self._stored: dict[int, tuple[str, Any]] = {}

    def pack(self, function: Callable[[Any], Any]) -> Parcel:
        references: list[Any] = []
        store = self._store

        class Packer(Pickler):  # type: ignore[misc]
            def persistent_id(self, value: Any) -> int | None:
                if type(value) is not np.ndarray or value.nbytes < _LARGE or value.dtype.hasobject:
                    return None
                references.append(store(value))
                return len(references) - 1

        Packer(file := io.BytesIO()).dump(function)
        settings = {name: os.environ[name] for name in SETTINGS if name in os.environ}
        return [ray.put((own_build(), settings, file.getvalue(), references))]

    def _store(self, array: Any) -> Any:
        key, content = id(array), checksum(array)
        if key not in self._stored:
            weakref.finalize(array, self._stored.pop, key).atexit = False
        if self._stored.get(key, ("",))[0] != content:  # its owner may have changed it since
            self._stored[key] = content, ray.put(array)
        return self._stored[key][1]


_unpacked: dict[str, Callable[[Any], Any]] = {}


def attempt(parcel: Parcel, item: Any) -> tuple[Any, list[Warning]] | Exception:
    """On a worker, return the function's result and its warnings. It is unpacked only once.

    Its own error is returned too: Ray would print a raised one, or cancel the other tasks.
    """
    try:
        if (name := parcel[0].hex()) not in _unpacked:
            _unpacked.clear()
            _unpacked[name] = _unpack(*ray.get(parcel[0]))
        follow_grant()
        with warnings.catch_warnings(record=True) as caught:
            return _unpacked[name](item), [each.message for each in caught]  # type: ignore[misc]
    except _OWN as error:
        return error


def opened_answer(answer: tuple[Any, list[Warning]] | Exception) -> Any:
    if isinstance(answer, Exception):
        raise answer
    for warning in answer[1]:
        warnings.warn(warning, stacklevel=2)
    return answer[0]


def _unpack(build: str, settings: dict[str, str], data: bytes, references: list[Any]) -> Any:
    if build != own_build():
        raise mismatch(ray.util.get_node_ip_address(), f"mklvision {own_build()}", build)
    os.environ.update(settings)
    arrays = ray.get(references)

    class Unpacker(pickle.Unpickler):  # it reads only what the driver has just packed
        def persistent_load(self, place: int) -> Any:
            return arrays[place]

    return Unpacker(io.BytesIO(data)).load()


def follow_grant() -> None:
    _limit(max(1, int(ray.get_runtime_context().get_assigned_resources().get("CPU", 1))))


@cache
def _limit(cores: int) -> None:
    import cv2

    limit_cores(cores)
    threadpool_limits(cores)
    cv2.setNumThreads(cores)


@contextmanager
def explained() -> Iterator[None]:
    """Raise a task's own error as it would be raised here, and Ray's as advice."""
    try:
        yield
    except ray.exceptions.RayError as error:
        cause: Any = error
        while inner := getattr(cause, "cause", None) or cause.__cause__:
            own = isinstance(cause := inner, _OWN)
            if own and not isinstance(cause, ray.exceptions.RayError):
                raise cause from None
        check_nodes()
        lines = str(cause).strip().splitlines() or [type(cause).__name__]
        raise MklvisionError(
            f"The Ray cluster failed: {lines[-1][:300]} Check its nodes, then run this again; "
            "what was finished is kept."
        ) from error

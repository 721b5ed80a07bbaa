"""A Ray cluster as the workers of `mklkernels` and of picture jobs."""

import logging
import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

import ray

from mklkernels import Features
from mklvision.base.cache import Cache
from mklvision.base.device import CPU, has_torch, wanted_device
from mklvision.base.errors import MklvisionError, require
from mklvision.cluster.builds import check_nodes, own_build
from mklvision.cluster.pipeline import Pipeline, Placement
from mklvision.cluster.sending import Sender, attempt, explained, opened_answer
from mklvision.cluster.shards import HeldRows, deal
from mklvision.pictures.decoding import Picture
from mklvision.views.described import Described
from mklvision.views.jobs import Job
from mklvision.views.networks import converted

logger = logging.getLogger(__name__)

_ROWS_SHARE = 0.5  # of a worker's memory; the rest is for Python, and each problem's β
_RUNNING, _AHEAD = 3, 16  # tasks per CPU: not yet ended, and not yet yielded
_TASKS_PER_GPU = 4

_task = ray.remote(num_cpus=1, max_retries=5)(attempt)


class Cluster:
    def __init__(self) -> None:
        check_nodes()
        self.build, self._sender, self._network = own_build(), Sender(), lru_cache(2)(converted)
        if not ray.cluster_resources().get("CPU"):
            logger.warning("The cluster has no CPUs yet. Waiting for its workers.")

    @property
    def cpus(self) -> int:
        return max(1, int(ray.cluster_resources().get("CPU", 0)))

    @property
    def device(self) -> str:
        """Where the workers run the networks. This machine need not have such a device."""
        wanted, has_gpus = wanted_device(), bool(ray.cluster_resources().get("GPU"))
        if wanted == "auto":
            return "cuda" if has_gpus and has_torch() else CPU
        if wanted != CPU:
            require("torch", "gpu")
        return wanted.partition(":")[0]  # Ray shows each worker its own GPU alone

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Only a few tasks are under way at a time, and a caller who leaves lets them end.

        `ray.cancel` aborts the whole process if it meets a task that is just ending.
        """
        if not (items := list(items)):
            return
        parcel = self._sender.pack(function)
        submitted = (_task.remote(parcel, item) for item in items)
        pending, running = deque[Any](), list[Any]()
        while True:
            cpus = self.cpus
            running = ray.wait(running, num_returns=len(running), timeout=0, fetch_local=False)[1]
            room = min(_RUNNING * cpus - len(running), _AHEAD * cpus - len(pending))
            running += (new := list(islice(submitted, max(0, room))))
            pending += new
            if not pending:
                return
            if pending[0] in running:
                ray.wait(running, fetch_local=False)
                continue
            with explained():
                answer = ray.get(pending.popleft())
            yield opened_answer(answer)

    def stream(self, job: Job, pictures: Iterable[Picture], cache: Cache) -> Iterator[Described]:
        device = self.device if job.config and job.config.networks else CPU
        place = Placement(device, self._network, _resources(device))
        return Pipeline(job, cache, self._sender, place, lambda: self.cpus).run(pictures)

    def outgrown_by(self, size: int) -> bool:
        return size > _room()

    def shard(self, features: Features) -> list[HeldRows]:
        needed = math.ceil(features.nbytes / _room())
        return deal(features, min(max(needed, min(self.cpus, 8 * needed)), features.shape[1]))


def _resources(device: str) -> dict[str, float]:
    """Return what a task asks for. A few share each GPU, with their part of its node's cores."""
    if device != "cuda":
        return {"num_cpus": 1}
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    cores = [each.get("CPU", 0) / each["GPU"] for each in nodes if each.get("GPU")]
    if not cores:
        logger.warning("The cluster has no GPUs yet. Waiting for them; or use --device cpu.")
    share = max(1, int(min(cores, default=1) / _TASKS_PER_GPU))
    return {"num_cpus": share, "num_gpus": 1 / _TASKS_PER_GPU}


def _room() -> float:
    text = os.environ.get("MKLVISION_WORKER_GB") or "4"
    try:
        if float(text) > 0:
            return float(text) * 1e9 * _ROWS_SHARE
    except ValueError:
        pass
    raise MklvisionError(f"MKLVISION_WORKER_GB is {text!r}. Set it to gigabytes, such as 4.")

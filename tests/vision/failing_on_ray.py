"""Run by test_cluster.py on the head of its cluster, which has two CPUs."""

import sys
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pytest

from mklkernels.workers import spread
from mklvision import on_ray
from mklvision.cluster.sending import Sender
from mklvision.cluster.streaming import stream

ONE_CORE = {"num_cpus": 1}
started = Path(sys.argv[2])


def fail_from(first, i):
    if i >= first:
        raise ValueError(f"item {i}")
    return i


def slow(i):
    (started / str(i)).touch()
    time.sleep(0.1 if i == 0 else 1)


with on_ray(sys.argv[1]):
    for trial in range(200):  # other tasks end at the very moment of each error
        with pytest.raises(ValueError, match=f"^item {trial % 4}$"):
            list(spread(partial(fail_from, trial % 4), range(40)))
    next(spread(slow, range(100)))
    assert list(spread(abs, range(-100, 0))) == list(range(100, 0, -1))
    assert len(list(started.iterdir())) < 16, "much was begun for a caller who had left"

    # Ray Data aborts as well, but too seldom to wait for, so it must have nothing to cancel.
    with patch("ray.cancel") as cancel:
        with pytest.raises(ValueError, match=r"^item \d+$"):
            list(stream(Sender().pack(partial(fail_from, 2)), range(40), ONE_CORE))
        next(stream(Sender().pack(slow), range(100, 200), ONE_CORE))
    assert not cancel.called
    assert len(list(started.glob("1??"))) < 16, "the chunks that nobody wants were not skipped"

    left_open = stream(Sender().pack(slow), range(200, 300), ONE_CORE)
    next(left_open)

"""Run by test_ray_gpus.py on the head of a cluster whose one GPU is only declared."""

import os
import sys

import ray

from mklvision import load_config, on_ray, use_device
from mklvision.base.cache import Cache
from mklvision.base.device import current_device
from mklvision.cluster.cluster import _resources
from mklvision.cluster.sending import Sender
from mklvision.cluster.streaming import stream
from mklvision.views.sources import Sources


def where(_):
    return os.getpid(), tuple(ray.get_gpu_ids())


use_device("auto")
with on_ray(sys.argv[1]):
    assert current_device() == Sources(load_config(), Cache()).device == "cuda"
    answers = {answer for _, answer in stream(Sender().pack(where), range(16), _resources("cuda"))}
    assert {gpus for _, gpus in answers} == {(0,)}
    assert len(answers) <= 2, "a worker, and its networks, did not outlast its task"
    use_device("cpu")
    assert current_device() == "cpu"

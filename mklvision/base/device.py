"""Where the networks run: on the processor by onnxruntime, or on a GPU by torch."""

import math
import os
import re
import shutil
import sys
from functools import cache
from importlib.util import find_spec
from typing import Protocol, cast

from mklkernels.workers import current_workers
from mklvision.base.errors import MklvisionError, require

CPU = "cpu"
TORCH_CPU = "torch-cpu"
"""The GPU's back end on the processor. It is slow, and there for testing without a GPU."""
VARIABLE = "MKLVISION_DEVICE"

_NAMES = re.compile(rf"auto|{CPU}|{TORCH_CPU}|mps|cuda(:\d+)?")


class _Placed(Protocol):
    device: str


def use_device(name: str) -> None:
    """Choose where the networks run, in this process and in those that it starts.

    Args:
        name: "auto" takes a GPU if there is one and torch is installed. The others are "cpu",
            "cuda", "cuda:1" and so on, and "mps" for Apple's GPU.
    """
    os.environ[VARIABLE] = _checked(name)


def wanted_device() -> str:
    """Return what the user has asked for, which may be "auto"."""
    return _checked(os.environ.get(VARIABLE) or "auto")


def current_device() -> str:
    """Return the device of the work at hand: this machine's, or that of a cluster's workers."""
    if (workers := current_workers()) is not None:
        return cast(_Placed, workers).device
    return _own_device(wanted_device())


def has_torch() -> bool:
    return find_spec("torch") is not None


def is_here(device: str) -> bool:
    """Tell whether torch can use a device on this machine."""
    import torch

    kind, _, number = device.partition(":")
    if kind == "cuda":
        return bool(torch.cuda.is_available() and int(number or 0) < torch.cuda.device_count())
    return kind != "mps" or bool(torch.backends.mps.is_available())


@cache
def torch_name(device: str) -> str:
    """A machine that lacks the device of its cluster's workers takes its processor."""
    return device if device != TORCH_CPU and is_here(device) else CPU


def free_memory(device: str) -> float:
    """Return the bytes that are free on a GPU that has memory of its own, or else infinity."""
    if not device.startswith("cuda"):
        return math.inf
    import torch

    return float(torch.cuda.mem_get_info(device)[0])


def _checked(name: str) -> str:
    if not _NAMES.fullmatch(tidy := name.strip().lower()):
        raise MklvisionError(f"There is no device {name!r}. Choose from auto, cpu, cuda and mps.")
    return tidy


@cache
def _own_device(wanted: str) -> str:
    if wanted == "auto":
        # Importing torch takes seconds, so it is asked only where a GPU is likely.
        likely = "mps" if sys.platform == "darwin" else shutil.which("nvidia-smi") and "cuda"
        return likely if likely and has_torch() and is_here(likely) else CPU
    if wanted != CPU:
        require("torch", "gpu")
        if not is_here(wanted):
            raise MklvisionError(
                f"torch finds no device {wanted} on this machine. Check the GPU's driver and that "
                "torch was built for it, or use --device cpu."
            )
    return wanted

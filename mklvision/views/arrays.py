"""Arrays that are NumPy's on the processor and torch's on a GPU. Most operations read alike."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from mklkernels.arrays import Floats
from mklvision.base.device import CPU, torch_name

type Array = Any
"""A NumPy array or a torch tensor."""


def library(x: Array) -> Any:
    """Return the module whose functions take `x`."""
    return np if isinstance(x, np.ndarray) else sys.modules["torch"]


def on_device(values: Floats, device: str) -> Array:
    """Return the values in float32, where the networks run."""
    if device == CPU:
        return np.asarray(values, np.float32)
    import torch

    return torch.tensor(values, device=torch_name(device)).float()


def on_host(x: Array) -> Floats:
    return x if isinstance(x, np.ndarray) else np.asarray(x.cpu())


def beside(x: Array, values: Floats) -> Array:
    """Return `values` where `x` is."""
    return values if isinstance(x, np.ndarray) else x.new_tensor(values)


def joined(parts: Sequence[Array]) -> Array:
    """Return the rows of all the parts, with no copy if there is only one."""
    return parts[0] if len(parts) == 1 else library(parts[0]).concatenate(parts)


def unit_length(x: Array) -> Array:
    """Return the vectors along the last axis at unit length."""
    xp = library(x)
    return x / xp.sqrt(xp.linalg.vecdot(x, x)).clip(min=1e-12)[..., None]

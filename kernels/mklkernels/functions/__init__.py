"""Kernel functions by name."""

from dataclasses import replace

import numpy as np

from mklkernels.arrays import is_number
from mklkernels.functions.euclidean import linear_kernel, squared_distances
from mklkernels.functions.histogram import (
    chi2_distances,
    hellinger_kernel,
    hellinger_roots,
    intersection_kernel,
)
from mklkernels.functions.kernel import Kernel
from mklkernels.registry import Registry

__all__ = ["KERNELS", "Kernel", "named_kernel"]

KERNELS = Registry(
    "mklkernels.kernels",
    {
        "chi2": Kernel(chi2_distances, is_distance=True, needs_histograms=True),
        "intersection": Kernel(intersection_kernel, needs_histograms=True),
        "hellinger": Kernel(hellinger_kernel, needs_histograms=True, feature_map=hellinger_roots),
        "rbf": Kernel(squared_distances, is_distance=True, shift_free=True),
        "linear": Kernel(linear_kernel, shift_free=True, feature_map=np.asarray),
    },
    lambda given, _: given if isinstance(given, Kernel) else Kernel(given),
)


def named_kernel(name: str, gamma: float | None = None) -> Kernel:
    """Return a kernel of `KERNELS`. For "rbf" and "chi2", `gamma` fixes the width."""
    if name not in KERNELS:
        raise ValueError(f"There is no kernel {name!r}. Choose from {', '.join(KERNELS)}.")
    if gamma is not None and not (
        KERNELS[name].is_distance and is_number(gamma) and 0 < gamma < np.inf
    ):
        raise ValueError(
            f"gamma is {gamma!r} for {name!r}. Only rbf and chi2 take a number above 0."
        )
    return replace(KERNELS[name], gamma=gamma)

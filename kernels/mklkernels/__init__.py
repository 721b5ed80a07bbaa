"""Lp-norm multiple kernel learning, and the kernels to feed it."""

from mklkernels.functions import KERNELS, Kernel
from mklkernels.functions.euclidean import linear_kernel, rbf_kernel
from mklkernels.functions.histogram import chi2_kernel, hellinger_kernel, intersection_kernel
from mklkernels.solvers import Solution, solve

__all__ = [
    "KERNELS",
    "Kernel",
    "Solution",
    "chi2_kernel",
    "hellinger_kernel",
    "intersection_kernel",
    "linear_kernel",
    "rbf_kernel",
    "solve",
]

"""Lp-norm multiple kernel learning, and the kernels to feed it."""

import pkgutil
from typing import TYPE_CHECKING, Any

from mklkernels.functions import KERNELS, Kernel, named_kernel
from mklkernels.functions.euclidean import linear_kernel, rbf_kernel
from mklkernels.functions.histogram import chi2_kernel, hellinger_kernel, intersection_kernel
from mklkernels.functions.sequences import (
    STACKING_ENERGY,
    TWIST,
    PositionKmers,
    profile,
    spectrum,
    weighted_degree,
)
from mklkernels.norms import ElasticNet, Grouped, Lp
from mklkernels.solvers import Solution, solve, solve_path
from mklkernels.solvers.features import Features
from mklkernels.solvers.on_demand import KernelRows

if TYPE_CHECKING:
    from mklkernels.estimators.classifier import MKLClassifier
    from mklkernels.estimators.one_class import MKLOneClass
    from mklkernels.estimators.regressor import MKLRegressor
    from mklkernels.estimators.search import search_path

__all__ = [
    "KERNELS", "STACKING_ENERGY", "TWIST", "ElasticNet", "Features", "Grouped", "Kernel",
    "KernelRows", "Lp", "MKLClassifier", "MKLOneClass", "MKLRegressor", "PositionKmers", "Solution",
    "chi2_kernel", "hellinger_kernel", "intersection_kernel", "linear_kernel", "named_kernel",
    "profile", "rbf_kernel", "search_path", "solve", "solve_path", "spectrum", "weighted_degree",
]  # fmt: skip

# Loaded on first use: scikit-learn takes longer to import than most problems take to solve.
_ESTIMATORS = {
    "MKLClassifier": "classifier",
    "MKLOneClass": "one_class",
    "MKLRegressor": "regressor",
    "search_path": "search",
}


def __getattr__(name: str) -> Any:
    if name not in _ESTIMATORS:
        raise AttributeError(f"module 'mklkernels' has no attribute {name!r}")
    return pkgutil.resolve_name(f"mklkernels.estimators.{_ESTIMATORS[name]}:{name}")

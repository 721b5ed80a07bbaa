"""Lp-norm multiple kernel learning, and the kernels to feed it."""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mklkernels.estimators.classifier import MKLClassifier
    from mklkernels.estimators.one_class import MKLOneClass
    from mklkernels.estimators.regressor import MKLRegressor
    from mklkernels.estimators.search import search_path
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

__all__ = [
    "KERNELS", "STACKING_ENERGY", "TWIST", "ElasticNet", "Features", "Grouped", "Kernel",
    "KernelRows", "Lp", "MKLClassifier", "MKLOneClass", "MKLRegressor", "PositionKmers", "Solution",
    "chi2_kernel", "hellinger_kernel", "intersection_kernel", "linear_kernel", "named_kernel",
    "profile", "rbf_kernel", "search_path", "solve", "solve_path", "spectrum", "weighted_degree",
]  # fmt: skip

# Loaded on first use: Numba and scikit-learn take longer to import than most problems to solve.
_MODULES = {
    "estimators.classifier": "MKLClassifier",
    "estimators.one_class": "MKLOneClass",
    "estimators.regressor": "MKLRegressor",
    "estimators.search": "search_path",
    "functions": "KERNELS Kernel named_kernel",
    "functions.euclidean": "linear_kernel rbf_kernel",
    "functions.histogram": "chi2_kernel hellinger_kernel intersection_kernel",
    "functions.sequences": "STACKING_ENERGY TWIST PositionKmers profile spectrum weighted_degree",
    "norms": "ElasticNet Grouped Lp",
    "solvers": "Solution solve solve_path",
    "solvers.features": "Features",
    "solvers.on_demand": "KernelRows",
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names.split():
            return pkgutil.resolve_name(f"mklkernels.{module}:{name}")
    raise AttributeError(f"module 'mklkernels' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

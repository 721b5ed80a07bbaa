"""Learn your own tags from example pictures, and tag the rest."""

import pkgutil
from typing import TYPE_CHECKING, Any

from mklvision.errors import MklvisionError

if TYPE_CHECKING:
    from mklvision.api import Tagger
    from mklvision.cluster import on_ray
    from mklvision.config import load_config
    from mklvision.datasets import Dataset, read_dataset
    from mklvision.datasets.inspection import inspect_data
    from mklvision.outputs import write_annotations
    from mklvision.tagger.annotation import Annotation
    from mklvision.teaching.workspace import Workspace
    from mklvision.xmp.undo import undo_sidecars
    from mklvision.xmp.writing import write_sidecars

__all__ = [
    "Annotation",
    "Dataset",
    "MklvisionError",
    "Tagger",
    "Workspace",
    "inspect_data",
    "load_config",
    "on_ray",
    "read_dataset",
    "undo_sidecars",
    "write_annotations",
    "write_sidecars",
]

# Loaded on first use, so that `mklvision --help` does not wait for Numba and OpenCV.
_MODULES = {
    "Annotation": "tagger.annotation",
    "Dataset": "datasets",
    "Tagger": "api",
    "Workspace": "teaching.workspace",
    "inspect_data": "datasets.inspection",
    "load_config": "config",
    "on_ray": "cluster",
    "read_dataset": "datasets",
    "undo_sidecars": "xmp.undo",
    "write_annotations": "outputs",
    "write_sidecars": "xmp.writing",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'mklvision' has no attribute {name!r}")
    return pkgutil.resolve_name(f"mklvision.{_MODULES[name]}:{name}")

from .coco import write_coco
from .sidecars import ARGUMENT_FILE, SidecarCounts, SidecarWriter
from .tables import print_annotations, write_csv

__all__ = [
    "ARGUMENT_FILE",
    "SidecarCounts",
    "SidecarWriter",
    "print_annotations",
    "write_coco",
    "write_csv",
]

from .coco import write_coco
from .sidecars import ARGUMENT_FILE, SidecarCounts, SidecarWriter
from .tables import TableFile, print_annotations, write_csv

__all__ = [
    "ARGUMENT_FILE",
    "SidecarCounts",
    "SidecarWriter",
    "TableFile",
    "print_annotations",
    "write_coco",
    "write_csv",
]

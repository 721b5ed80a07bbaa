from .api import Tagger
from .base.device import use_device
from .base.errors import MklvisionError
from .cluster import on_ray
from .export.places import write_located
from .export.places.heatmaps import draw_located
from .export.sidecars import write_sidecars
from .export.tables import write_annotations
from .export.undo import undo_sidecars
from .labels.boxes import Box
from .labels.dataset import Dataset
from .labels.inspection import inspect_data
from .labels.reading import read_dataset
from .model.annotation import Annotation
from .model.located import Detection, Located
from .search.words import search_text
from .views.presets import load_config
from .workspace.workspace import Workspace

__all__ = [
    "Annotation",
    "Box",
    "Dataset",
    "Detection",
    "Located",
    "MklvisionError",
    "Tagger",
    "Workspace",
    "draw_located",
    "inspect_data",
    "load_config",
    "on_ray",
    "read_dataset",
    "search_text",
    "undo_sidecars",
    "use_device",
    "write_annotations",
    "write_located",
    "write_sidecars",
]

from .presets import preset_names
from .registry import Source

__all__ = ["Source", "preset_names"]

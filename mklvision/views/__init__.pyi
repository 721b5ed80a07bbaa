from .networks.download import Download, current_download
from .presets import preset_names
from .registry import Source

__all__ = ["Download", "Source", "current_download", "preset_names"]

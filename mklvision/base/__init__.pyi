from .cache import Cache, cache_folder, key_of
from .documents import Element, parse_xml
from .errors import PictureTooLarge, UnreadablePicture, require
from .files import PathLike, check_writable, data_folder, replacing
from .progress import Progress, silent
from .settings import Config, with_false_alarms, with_goals
from .wording import counted

__all__ = [
    "Cache",
    "Config",
    "Element",
    "PathLike",
    "PictureTooLarge",
    "Progress",
    "UnreadablePicture",
    "cache_folder",
    "check_writable",
    "counted",
    "data_folder",
    "key_of",
    "parse_xml",
    "replacing",
    "require",
    "silent",
    "with_false_alarms",
    "with_goals",
]

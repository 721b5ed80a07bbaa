from .assembling import to_dataset
from .dataset import NO, UNKNOWN, YES, Labels
from .formats.label_studio import majority, voters_on
from .hierarchy import ancestors, levels, match_tags, nested
from .inspection import Inspection
from .parsed import BY_MODEL, ParsedLabels
from .store import Label

__all__ = [
    "BY_MODEL",
    "NO",
    "UNKNOWN",
    "YES",
    "Inspection",
    "Label",
    "Labels",
    "ParsedLabels",
    "ancestors",
    "levels",
    "majority",
    "match_tags",
    "nested",
    "to_dataset",
    "voters_on",
]

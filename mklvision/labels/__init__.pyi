from .answers import NO, UNKNOWN, YES
from .assembling import to_dataset
from .dataset import Labels
from .formats.label_studio import majority, voters_on
from .hierarchy import ancestors, implied_tags, innermost, levels, match_tags, nested
from .history import History
from .inspection import Inspection
from .parsed import BY_MODEL, ParsedLabels
from .reviewing import forget_answers, held_answers
from .store import Label

__all__ = [
    "BY_MODEL",
    "NO",
    "UNKNOWN",
    "YES",
    "History",
    "Inspection",
    "Label",
    "Labels",
    "ParsedLabels",
    "ancestors",
    "forget_answers",
    "held_answers",
    "implied_tags",
    "innermost",
    "levels",
    "majority",
    "match_tags",
    "nested",
    "to_dataset",
    "voters_on",
]

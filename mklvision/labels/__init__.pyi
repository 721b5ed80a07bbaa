from .answers import NO, UNKNOWN, YES
from .assembling import announce, to_dataset
from .boxes import in_shares
from .dataset import Labels
from .formats.label_studio import majority, regions_by, voters_on
from .formats.own.marks import Marks
from .hierarchy import ancestors, implied_tags, innermost, levels, match_tags, nested
from .history import History
from .inspection import Inspection
from .parsed import BY_MODEL, ParsedLabels
from .placing import place, place_regions
from .regions import Frame, Region
from .reviewing import forget_answers, held_answers
from .store import Label

__all__ = [
    "BY_MODEL",
    "NO",
    "UNKNOWN",
    "YES",
    "Frame",
    "History",
    "Inspection",
    "Label",
    "Labels",
    "Marks",
    "ParsedLabels",
    "Region",
    "ancestors",
    "announce",
    "forget_answers",
    "held_answers",
    "implied_tags",
    "in_shares",
    "innermost",
    "levels",
    "majority",
    "match_tags",
    "nested",
    "place",
    "place_regions",
    "regions_by",
    "to_dataset",
    "voters_on",
]

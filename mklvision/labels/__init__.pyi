from .answers import NO, UNKNOWN, YES
from .assembling import announce, to_dataset
from .boxes import in_shares, latest_boxes
from .dataset import Labels
from .formats.label_studio import majority, voters_on
from .formats.label_studio_shapes import result_frame, result_geometry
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
    "latest_boxes",
    "levels",
    "majority",
    "match_tags",
    "nested",
    "place",
    "place_regions",
    "result_frame",
    "result_geometry",
    "to_dataset",
    "voters_on",
]

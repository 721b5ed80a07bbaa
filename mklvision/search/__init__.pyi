from .index import Index
from .ranking import Hit
from .words import WordIndex

__all__ = ["Hit", "Index", "WordIndex"]

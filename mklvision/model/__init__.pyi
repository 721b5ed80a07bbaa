from .annotation import Tally
from .decisions import WORDS
from .exclusion import are_classes
from .storage import check_model_path

__all__ = ["WORDS", "Tally", "are_classes", "check_model_path"]

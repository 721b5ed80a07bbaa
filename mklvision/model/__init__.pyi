from .annotation import RunCounts
from .decisions import WORDS
from .exclusion import are_classes
from .storage import check_model_path, is_bundle

__all__ = ["WORDS", "RunCounts", "are_classes", "check_model_path", "is_bundle"]

from .annotation import RunCounts
from .decisions import WORDS
from .exclusion import are_classes
from .locating import check_locates
from .storage import check_model_path, is_bundle

__all__ = ["WORDS", "RunCounts", "are_classes", "check_locates", "check_model_path", "is_bundle"]

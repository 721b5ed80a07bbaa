from .exports import annotations, train_model
from .tags import Tag

__all__ = ["Tag", "annotations", "train_model"]

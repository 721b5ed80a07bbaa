from .exports import annotations
from .tags import Tag

__all__ = ["Tag", "annotations"]

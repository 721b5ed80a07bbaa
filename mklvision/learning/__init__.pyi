from .metrics import percent

__all__ = ["percent"]

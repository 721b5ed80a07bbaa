from .pipeline import Pruning

__all__ = ["Pruning"]

"""A trained model: from views to scores, probabilities and decisions; and its file."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

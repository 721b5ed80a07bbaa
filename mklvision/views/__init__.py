"""From pixels to views. A view is one source of local features, pooled over a grid of cells."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

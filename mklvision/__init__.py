"""Learn your own tags from example pictures, and tag the rest.

This package and its subpackages list what they export in their `__init__.pyi`. Each name is loaded
on first use, so that `mklvision --help` does not wait for Numba and OpenCV.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

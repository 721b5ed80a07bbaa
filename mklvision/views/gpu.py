"""Batches for a GPU: how large they are, and that they take turns."""

import threading
from collections.abc import Callable

from mklvision.base.errors import MklvisionError
from mklvision.base.settings import Config

_BATCH = 128  # pictures, or tiles


def gpu_batch(config: Config) -> int:
    """Return how many pictures go to a GPU at once."""
    return max(1, _BATCH * config.tile**2 // config.pixels) if config.tile else _BATCH


class _Gpu:
    def __init__(self) -> None:
        self._lock, self._most = threading.Lock(), _BATCH

    def run[Item, Result](
        self, function: Callable[[list[Item]], Result], batch: list[Item]
    ) -> list[Result]:
        """Return the function's result for each part of the batch that the GPU's memory holds."""
        results = []
        with self._lock:
            while part := batch[: self._most]:
                try:
                    results.append(function(part))
                except RuntimeError as error:  # Apple's back end has no class for it
                    if "out of memory" not in str(error):
                        raise
                    if len(part) == 1:
                        raise MklvisionError(
                            "The GPU's memory is too full for even one picture. Close other "
                            "programs that use it, or use --device cpu."
                        ) from None
                    self._most = len(part) // 2
                else:
                    batch = batch[len(part) :]
        return results


GPU = _Gpu()

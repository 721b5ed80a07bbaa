"""The one way in which loops are compiled: cached on disk, and free of the GIL."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a loop with IEEE arithmetic. It checks neither bounds nor division by zero."""
    return _compile(function, False)


def compiled_sums[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `compiled`, but sums may be reordered and fused, which lets them vectorise."""
    return _compile(function, {"reassoc", "contract", "nsz"})


def _compile[Function: Callable[..., Any]](
    function: Function, fastmath: bool | set[str]
) -> Function:
    loop = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    with suppress(RuntimeError):  # with no folder that may be written, each run compiles anew
        loop.enable_caching()
    return cast(Function, loop)

"""Running on Ray. Only this package imports it, and only when asked to. See docs/ray.md."""

from collections.abc import Iterator
from contextlib import contextmanager

from mklkernels.workers import using
from mklvision.base.errors import require


@contextmanager
def on_ray(address: str | None) -> Iterator[None]:
    """Move the work of this block to a Ray cluster: `host:port`, "auto" or "local".

    That includes the fitting of `mklkernels`. With None, nothing changes. The connection stays for
    later blocks.
    """
    if address is None:
        yield
        return
    require("ray", "ray")
    from mklvision.cluster.connecting import connect

    with using(connect(address)):
        yield

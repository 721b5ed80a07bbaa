"""Where problems are solved: on this machine's cores, on workers, or over shards."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from mklkernels.parallel import on_all_cores
from mklkernels.solvers.features import Features
from mklkernels.workers import current_workers, spread


def placed[Kind](Ks: Kind) -> Kind | Features:
    """Return the kernels; features that are too large for one worker, dealt out to several."""
    workers = current_workers()
    if workers is None or not isinstance(Ks, Features) or Ks.shards:
        return Ks
    return replace(Ks, shards=workers.shard(Ks)) if workers.outgrown_by(Ks.nbytes) else Ks


def solve_each[Item, Result](
    Ks: object, solve: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None = None
) -> Iterator[Result]:
    """Map a function that solves a problem on `Ks`."""
    if isinstance(Ks, Features) and Ks.shards:
        return on_all_cores(solve, items, 4)  # while one waits for its messages, others compute
    return spread(solve, items, map if n_jobs == 1 else partial(on_all_cores, n_jobs=n_jobs))

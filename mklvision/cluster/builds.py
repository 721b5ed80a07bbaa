"""Making sure that every node runs the same code, as other code would give other numbers."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

import mklkernels
from mklvision.base.errors import MklvisionError

_SECONDS = 20


@cache
def own_build() -> str:
    """Return the version, with a hash of the source: commits between releases share a number."""
    digest = hashlib.sha256()
    # Not by `__path__`: a folder named mklvision in the working one can pose as the package.
    for package in (Path(mklkernels.__file__).parent, Path(__file__).parents[1]):
        for path in sorted(package.rglob("*.py"), key=Path.as_posix):
            digest.update(path.read_text("utf-8").encode())
    return f"{version('mklvision')} ({digest.hexdigest()[:8]})"


def mismatch(node: str, theirs: str, ours: str) -> MklvisionError:
    return MklvisionError(
        f"The node {node} has {theirs}, and this one has mklvision {ours}. "
        "Install the same on every node."
    )


def check_nodes() -> None:
    def report() -> str:  # a nested function travels whole, so it runs without mklvision too
        try:
            return f"mklvision {own_build()}"
        except ImportError as error:
            return f"no mklvision, or one that cannot run on Ray ({error})"

    task, asked = ray.remote(num_cpus=0)(report), {}
    for node in ray.nodes():
        if node["Alive"] and node["Resources"].get("CPU"):
            there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
            asked[task.options(scheduling_strategy=there).remote()] = node["NodeManagerAddress"]
    # A node that is slow to answer is checked when it gets work, as are those that join later.
    for answer in (
        ray.wait(list(asked), num_returns=len(asked), timeout=_SECONDS)[0] if asked else ()
    ):
        if (theirs := ray.get(answer)) != f"mklvision {own_build()}":
            raise mismatch(asked[answer], theirs, own_build())

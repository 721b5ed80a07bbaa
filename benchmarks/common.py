"""What the benchmarks share: arguments, a private cache, and timing."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

MKLVISION = [sys.executable, "-m", "mklapps"]


def arguments(description: str | None, **helps: str) -> argparse.Namespace:
    """Parse one path for each keyword."""
    parser = argparse.ArgumentParser(description=description)
    for name, text in helps.items():
        parser.add_argument(name, type=Path, help=text)
    return parser.parse_args()


@contextmanager
def empty_cache() -> Iterator[Path]:
    """Yield a scratch folder, with mklvision's cache inside it."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MKLVISION_CACHE"] = str(Path(folder, "cache"))
        os.environ["MKLVISION_DATA"] = str(Path(folder, "data"))
        yield Path(folder)


def seconds(function: Callable[[], object], repeats: int = 1) -> float:
    """Return the best time of some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def run(*command: object) -> tuple[float, float]:
    """Run a program. Return its wall time in seconds and, on Linux, its peak memory in GB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {' '.join(map(str, command))}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9

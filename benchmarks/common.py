"""What the benchmarks share: arguments, a private cache, and timing."""

import argparse
import http.client
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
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


def keep_tokens() -> None:
    """Leave the networks' outputs in the cache, 0.3 MB a picture.

    Each model has its own visual words, so the networks would otherwise run anew for every model.
    Results are the same.
    """
    from mklvision.views.describer import Describer

    finish = Describer._finish
    Describer._finish = lambda self, batch, hold: finish(self, batch, True)


def voc_splits(root: str, split: str) -> tuple:
    """Return what to learn from and what to score: `train` and `val`, or two parts of `train`."""
    from mklvision import read_dataset

    train = read_dataset(root, "train")
    if split == "val":
        return train, read_dataset(root, "val")
    rows = range(len(train.pictures))
    return train.take([row for row in rows if row % 3]), train.take(rows[::3])


def seconds(function: Callable[[], object], repeats: int = 1) -> float:
    """Return the best time of some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


# A process's peak starts at its parent's size, so a small one is the parent.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(status, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9, file=sys.stderr)
"""


def run(*command: object, output: Path = Path(os.devnull)) -> tuple[float, float]:
    """Run a program. Return its wall time in seconds and, on Linux, its peak memory in GB."""
    with output.open("w") as file:
        launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
        said = subprocess.run(launch, stdout=file, stderr=subprocess.PIPE, check=True).stderr
    status, wall, peak = map(float, said.split())
    if status:
        raise SystemExit(f"This failed: {' '.join(map(str, command))}")
    return wall, peak


class Server:
    """A client that costs little, as it shares the cores with the server."""

    def __init__(self, port: int, pid: int) -> None:
        self.port, self.pid, self._own = port, pid, threading.local()

    def ask(self, method: str, path: str, body: bytes | None = None) -> tuple[int, bytes]:
        if time.monotonic() - getattr(self._own, "used", 0) > 2:  # idle ones are closed
            self._own.connection = http.client.HTTPConnection("127.0.0.1", self.port)
        headers = {"Content-Type": "multipart/form-data; boundary=between-the-pictures"}
        self._own.connection.request(method, path, body, headers)
        answer = self._own.connection.getresponse()
        content, self._own.used = answer.read(), time.monotonic()
        return answer.status, content

    def annotate(self, *files: bytes) -> tuple[int, dict]:
        line = b"--between-the-pictures"
        head = line + b'\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n'
        body = b"".join(head + file + b"\r\n" for file in files) + line + b"--\r\n"
        status, content = self.ask("POST", "/v1/annotate", body)
        return status, json.loads(content)


@contextmanager
def serving(*options: object) -> Iterator[Server]:
    command = [*MKLVISION, "serve", *map(str, options), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in process.stderr if "Serving" in line)
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield Server(int(re.search(r":(\d+),", line)[1]), process.pid)
        finally:
            process.kill()

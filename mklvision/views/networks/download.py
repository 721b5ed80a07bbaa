"""Downloading a network into the Hugging Face cache, so that a broken download can go on.

The hub's client deletes a partial file when it gives up or is interrupted. So the bytes are fetched
here, into the cache's `blobs`, and the client then finds them there and makes its own entries.
"""

import hashlib
import logging
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mklkernels.parallel import stop_if_abandoned
from mklvision.base.errors import MklvisionError

logger = logging.getLogger(__name__)

_PAUSES = (0, 1, 3, 6)  # seconds before each try. New bytes start the series again.
_LONGEST_WAIT = 86_400  # seconds. People set far more to mean no limit, which sockets refuse.
_PASSING = (408, 429, 500, 502, 503, 504)


class Download(NamedTuple):
    """How far the download of a network has come, in bytes."""

    name: str
    done: int
    total: int

    def __str__(self) -> str:
        return f"Downloading {self.name}: {_mb(self.done)} of {_mb(self.total)} MB"


class _File(NamedTuple):
    url: str
    size: int
    blob: Path
    """Its place in the cache, named by its hash."""

    @property
    def part(self) -> Path:
        return self.blob.with_name(f"{self.blob.name}.incomplete")

    @property
    def done(self) -> int:
        try:
            return self.part.stat().st_size
        except FileNotFoundError:
            return self.size if self.blob.exists() else 0


_running: dict[str, Download] = {}
_stopping = threading.Event()


def current_download() -> Download | None:
    """Return the download that this process is busy with, if any. Any thread may ask."""
    return next(iter(_running.copy().values()), None)


@contextmanager
def stopping_downloads() -> Iterator[None]:
    """Make other threads give up their downloads meanwhile, so that they can be waited for."""
    _stopping.set()
    try:
        yield
    finally:
        _stopping.clear()


def download(name: str, names: Sequence[str], revision: str | None) -> None:
    """Bring files of a repository on the hub into the hub client's cache."""
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

    _stop_if_asked()
    timeout = constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    cache, repository = Path(constants.HF_HUB_CACHE), "--".join(["models", *name.split("/")])
    files = []
    for each in names:
        found = get_hf_file_metadata(hf_hub_url(name, each, revision=revision), timeout=timeout)
        if found.size is None or not re.fullmatch(r"[\w-]+", found.etag or ""):
            raise ValueError(f"the hub gave no size or no hash for {each}")
        url = hf_hub_url(name, each, revision=found.commit_hash)
        files.append(_File(url, found.size, cache / repository / "blobs" / str(found.etag)))

    locks = cache / ".locks" / repository  # the client's own, so that other programs wait too
    for folder in (locks, files[0].blob.parent):
        folder.mkdir(parents=True, exist_ok=True)
    done, total = sum(file.done for file in files), sum(file.size for file in files)
    kept = f", of which {_mb(done)} MB are here already" if done >= 1e6 else ""
    logger.info(f"Downloading the network {name}: {_mb(total)} MB{kept}. This is done once.")
    with _reporting(Download(name, done, total)) as report:
        for each, file in zip(names, files, strict=True):
            others = sum(other.done for other in files if other is not file)
            _fetch(file, locks / f"{file.blob.name}.lock", partial(report, others))
            if not Path(hf_hub_download(name, each, revision=revision)).is_symlink():
                file.blob.unlink(missing_ok=True)  # without links, the client has made a copy


def _fetch(file: _File, lock_path: Path, report: Callable[[int], None]) -> None:
    """Make the file's blob, or watch another process make it."""
    from filelock import FileLock, Timeout

    lock = FileLock(lock_path, timeout=0.5)
    while not file.blob.exists():
        report(file.done)
        with suppress(Timeout), lock:
            if not file.blob.exists():
                _complete(file, report)
                _check(file)
                file.part.replace(file.blob)
    file.part.unlink(missing_ok=True)  # ours, if another program fetched the whole


def _complete(file: _File, report: Callable[[int], None]) -> None:
    """Ask for the rest of the partial file until it is whole, or no more comes."""
    file.part.touch()
    failures, most = 0, file.done
    while file.done < file.size:
        time.sleep(_PAUSES[failures])
        report(file.done)
        problem: Exception = ConnectionError("the hub sent too little")
        try:
            _append(file, report)
        except MklvisionError, CancelledError, OSError:  # a stop, or the disk
            raise
        except Exception as error:  # which HTTP library raised it depends on the client's version
            problem, response = error, getattr(error, "response", None)
            if response is not None and response.status_code not in _PASSING:
                raise
        failures, most = 0 if file.done > most else failures + 1, max(most, file.done)
        if failures == len(_PAUSES):
            raise problem


def _append(file: _File, report: Callable[[int], None]) -> None:
    from huggingface_hub import constants, get_session

    headers = _hub_utils().build_hf_headers() | {"Accept-Encoding": "identity"}
    if start := file.done:
        headers["Range"] = f"bytes={start}-"
    timeout = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _LONGEST_WAIT)
    with get_session().stream(  # with the client's proxies and certificates
        "GET", file.url, headers=headers, timeout=timeout, follow_redirects=True
    ) as response:
        response.raise_for_status()
        # A mirror may ignore the range, and send it all.
        with file.part.open("ab" if response.status_code == 206 else "wb") as output:
            for chunk in response.iter_bytes():
                output.write(chunk)
                report(output.tell())


def _check(file: _File) -> None:
    """The hub names large files by their SHA-256, and small ones by git's hash."""
    is_whole = file.done == file.size
    if is_whole and len(file.blob.name) == 64:
        with file.part.open("rb") as content:
            is_whole = hashlib.file_digest(content, "sha256").hexdigest() == file.blob.name
    if not is_whole:
        file.part.unlink()
        raise MklvisionError(
            f"The download of {file.url.rpartition('/')[2]} arrived damaged, and was deleted. "
            "Try again."
        )


@contextmanager
def _reporting(state: Download) -> Iterator[Callable[[int, int], None]]:
    """Yield a function that takes the bytes of the other files, and those of this one.

    A terminal gets a bar. A log, or a terminal that shows another bar, gets a line for each tenth.
    """
    name, start, total = state
    stream = sys.__stderr__
    plain = stream is None or stream is not sys.stderr or not stream.isatty()
    bar = _hub_utils().tqdm(total=total, initial=start, unit="B", unit_scale=True, disable=plain)

    def report(others: int, own: int) -> None:
        nonlocal state
        _stop_if_asked()
        before, state = state.done, Download(name, others + own, total)
        _running[name] = state
        bar.update(state.done - before)
        if bar.disable and 10 * state.done // total > 10 * before // total:
            logger.info(f"{state}.")

    _running[name] = state
    try:
        yield report
    finally:
        bar.close()
        _running.pop(name, None)


def _stop_if_asked() -> None:
    stop_if_abandoned()
    if _stopping.is_set():
        raise MklvisionError("The download was stopped. Next time, it goes on from there.")


def _hub_utils() -> Any:
    """Its documented functions are not declared as exports, which type checkers refuse."""
    from huggingface_hub import utils

    return utils


def _mb(size: int) -> str:
    return f"{size / 1e6:,.0f}"

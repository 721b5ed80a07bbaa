"""Starting a private Ray, or joining a cluster."""

import atexit
import logging
import os
import re
import secrets
import shutil
import site
import socket
import tempfile
import threading
import warnings
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest.mock import patch
from urllib.parse import urlsplit

from mklkernels.parallel import count_threads
from mklvision.base.cache import cache_folder
from mklvision.base.errors import MklvisionError

if TYPE_CHECKING:
    from mklvision.cluster.cluster import Cluster

_SECONDS = 20
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
_ALWAYS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
_START = "Start one as docs/ray.md shows, or use --ray local."

_joined: dict[str, Cluster] = {}


def connect(address: str) -> Cluster:
    """Return the cluster. A program that has called `ray.init` itself keeps that connection."""
    address = address.strip()
    local = address.lower() == "local"
    with patch.dict(os.environ, _ALWAYS), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        if local:
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        else:  # how long a lost head is waited for
            os.environ.setdefault("RAY_gcs_rpc_server_reconnect_timeout_s", str(_SECONDS))
        import ray

        if ray.is_initialized() and address in _joined:
            return _joined[address]
        if _joined:
            _joined.clear()
            ray.shutdown()
        if ours := not ray.is_initialized():
            _start_local() if local else _join(address)
    from mklvision.cluster.cluster import Cluster

    try:
        cluster = Cluster()
    except MklvisionError:
        if ours:
            ray.shutdown()
        raise
    if ours:
        _joined[address] = cluster
    return cluster


def _start_local() -> None:
    """Start a Ray that listens on loopback alone, and calls nobody.

    Without a launcher's file in its home, Ray would ask the clouds' metadata addresses where it is.
    """
    import ray

    home = Path(tempfile.mkdtemp(prefix="mklvision-"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    aws = Path.home() / ".aws"
    defaults = {
        "AWS_SHARED_CREDENTIALS_FILE": aws / "credentials",
        "AWS_CONFIG_FILE": aws / "config",
        "XDG_CACHE_HOME": Path.home() / ".cache",
        "PYTHONUSERBASE": site.getuserbase(),
    }
    private = {name: os.environ.get(name, str(path)) for name, path in defaults.items()}
    private |= {"HOME": str(home), "USERPROFILE": str(home)}
    private["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    private["MKLVISION_CACHE"] = str(cache_folder().absolute())
    with (
        patch.dict(os.environ, private),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),  # if Ray was imported before
    ):
        ray.init("local", num_cpus=count_threads(None), include_dashboard=False, **_QUIET)


def _join(address: str) -> None:
    import ray

    if address != "auto":
        _knock(address)
    joined: Future[Any] = Future()

    def join() -> None:
        try:
            joined.set_result(ray.init(address, **_QUIET))
        except Exception as error:  # Ray's errors share no base class
            joined.set_exception(error)

    # By itself, Ray tries for many minutes.
    threading.Thread(target=join, daemon=True).start()
    try:
        joined.result(_SECONDS)
    except Exception as error:
        cause = re.split(r"\.\s", str(error))[0][:300] or f"no answer in {_SECONDS} seconds"
        raise MklvisionError(
            f"--ray {address} finds no cluster that it can join ({cause}). Run this on one of its "
            f"nodes, with the same Ray, Python and RAY_AUTH_TOKEN. Is none running? {_START}"
        ) from None


def _knock(address: str) -> None:
    try:
        parts = urlsplit(f"//{address}")
        if "://" in address or not parts.hostname or not parts.port:
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), 5).close()
    except ValueError:
        raise MklvisionError(
            f"--ray got {address!r}. Give local, auto, or the head's HOST:PORT, such as "
            "10.0.0.1:6379. From outside the cluster, use `ray job submit`."
        ) from None
    except OSError as error:
        raise MklvisionError(
            f"No Ray cluster answers at {address} ({error.strerror or error}). {_START}"
        ) from None

"""Starting the server, with the backend for Label Studio if that is asked for."""

import logging
import socket
import threading
from collections.abc import Sequence
from pathlib import Path

import uvicorn

from mklapps.plugins.label_studio.backend import Backend
from mklapps.plugins.label_studio.client import Studio, split_address
from mklapps.plugins.label_studio.connecting import connect
from mklapps.server.app import make_app
from mklapps.server.guard import is_loopback
from mklapps.server.limits import Limits
from mklapps.server.queue import Queue
from mklapps.server.served import Served
from mklapps.server.tokens import checked, made_token, token_file
from mklvision import MklvisionError, load_config

logger = logging.getLogger("mklvision")


def serve(
    model: Path | None, host: str, port: int, token: str | None, limits: Limits,
    label_studio: str | None = None, storage: Sequence[str] = (), config: str | None = None,
) -> None:  # fmt: skip
    """Run until the process is stopped."""
    if model is None and label_studio is None:
        raise MklvisionError("Name a model file, or a Label Studio with --label-studio URL.")
    if label_studio is None and (storage or config):
        raise MklvisionError("--storage and --config are for Label Studio. Add --label-studio URL.")
    studio = Studio.at(label_studio, storage) if label_studio else None
    settings = load_config(config) if config else None
    if token is not None:
        token = checked(token, "The token")
    elif not is_loopback(host):
        token = made_token()
        logger.info(f"Clients must send the token that is in {token_file()}.")
    with _bound(host, port) as listener:
        served, queue = Served(model), Queue(limits)
        backend = Backend(studio, served, queue, limits, settings).router() if studio else None
        app = make_app(served, queue, limits, token, backend)
        own, port = listener.getsockname()[:2]
        name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(own, own)
        address = f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"
        listener.listen(2048)
        logger.info(f"Serving at {address}, with docs at {address}/docs. Stop it with Ctrl-C.")
        if studio and label_studio and (project := split_address(label_studio)[1]):
            threading.Thread(
                target=_connect, args=(studio, project, address, token), daemon=True
            ).start()
        options = uvicorn.Config(app, log_level="error", access_log=False, ws="none")
        uvicorn.Server(options).run([listener])


def _bound(host: str, port: int) -> socket.socket:
    """Take the port before the model is loaded, so that a taken one is reported at once."""
    # asyncio turns off Nagle's delay, 40 ms an answer, only where the protocol is named.
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise MklvisionError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Change --host or --port."
        ) from None
    return listener


def _connect(studio: Studio, project: int, address: str, token: str | None) -> None:
    try:
        for line in connect(studio, project, address, token):
            logger.info(line)
    except MklvisionError as error:
        again = f"connect {studio.address}/projects/{project} --server {address}"
        logger.warning(f"{error} Then run: mklvision label-studio {again}")

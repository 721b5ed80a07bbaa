"""Starting the server, with the backend for Label Studio if that is asked for."""

import logging
import socket
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

import uvicorn

from mklapps.plugins.label_studio.backend import Backend
from mklapps.plugins.label_studio.client import Studio, split_address
from mklapps.plugins.label_studio.connecting import connect
from mklapps.server.app import make_app
from mklapps.server.guard import is_loopback
from mklapps.server.limits import Limits
from mklapps.server.naming import NamedTaggers
from mklapps.server.queue import Queue
from mklapps.server.served import Served, ready
from mklapps.server.tokens import checked, made_token, token_file
from mklvision import MklvisionError, load_config

logger = logging.getLogger("mklvision")


def serve(
    model: Path | None, names: Mapping[str, str], host: str, port: int, token: str | None,
    limits: Limits, label_studio: str | None = None, storage: Sequence[str] = (),
    config: str | None = None,
) -> None:  # fmt: skip
    """Run until the process is stopped. `names` are tags with descriptions, in place of a model."""
    if model is None and not names and label_studio is None:
        raise MklvisionError(
            "Name a model file, tags with --tags dog,beach, or a Label Studio with "
            "--label-studio URL."
        )
    if model is not None and names:
        raise MklvisionError(
            "Serve either a model file or --tags. To have both in one model, make it with "
            "`mklvision tag --examples DATA --tags … --save MODEL`."
        )
    if label_studio is None and storage:
        raise MklvisionError("--storage is for Label Studio. Add --label-studio URL.")
    if label_studio is None and config and not names:
        raise MklvisionError("--config is for --tags and Label Studio. A model file has its own.")
    studio = Studio.at(label_studio, storage) if label_studio else None
    settings = load_config(config or "default") if config or model is None else None
    if token is not None:
        token = checked(token, "The token")
    elif not is_loopback(host):
        token = made_token()
        logger.info(f"Clients must send the token that is in {token_file()}.")
    with _bound(host, port) as listener:
        named, queue, backend = NamedTaggers(), Queue(limits), None
        served = Served(named.get(settings, names).result() if settings and names else model)
        if studio is not None:
            if settings and settings.names and not names:
                # The download and the loading happen now, and not at Label Studio's first request.
                ready(named.get(settings, {"picture": ""}).result(), locate=True)
            backend = Backend(studio, served, named, queue, limits, settings).router()
        app = make_app(served, named, queue, limits, token, backend)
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

"""Starting Streamlit so that it listens on loopback alone, and calls nobody."""

import socket
import threading
import webbrowser
from functools import cache
from pathlib import Path
from typing import Any

from mklvision import MklvisionError, Workspace

HOST = "127.0.0.1"

_OPTIONS: dict[str, Any] = {
    "server.address": HOST,
    "server.allowedHosts": [HOST, "localhost"],
    "server.headless": True,
    "server.enableCORS": True,
    "server.enableXsrfProtection": True,
    "server.fileWatcherType": "none",
    "server.maxUploadSize": 1000,
    "browser.gatherUsageStats": False,
    "browser.serverAddress": HOST,
    "client.toolbarMode": "minimal",
    "client.showErrorLinks": False,
    "global.developmentMode": False,
    "logger.hideWelcomeMessage": True,
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,  # with a large collection it takes longer than retraining
    "theme.primaryColor": "#0b62c4",
}

_served: list[Workspace] = []


def workspace() -> Workspace:
    """Return the one that all tabs share."""
    return _served[0]


def free_port(wanted: int | None) -> int:
    """Return the wanted port, or with none the first free one from Streamlit's usual."""
    for port in range(8501, 8601) if wanted is None else [wanted]:
        with socket.socket() as probe:
            if probe.connect_ex((HOST, port)):
                return port
    raise MklvisionError(f"The port {wanted or 8501} is in use. Choose another with --port.")


def serve(shown: Workspace, port: int, open_browser: bool) -> None:
    """Run until the process is stopped."""
    _served.append(shown)
    if open_browser:
        threading.Timer(1.5, webbrowser.open, [f"http://{HOST}:{port}"]).start()
    run_script(Path(__file__).with_name("main.py"), port)


def run_script(script: Path, port: int) -> None:
    from streamlit import net_util
    from streamlit.web import bootstrap

    # Before it refuses a foreign page, Streamlit would ask a web service for our outside address.
    net_util.get_external_ip = net_util.get_internal_ip = cache(lambda: HOST)
    options = {key.replace(".", "_"): value for key, value in _OPTIONS.items()}
    bootstrap.load_config_options(options := options | {"server_port": port})
    bootstrap.run(str(script), False, [], options)

"""Servers on loopback that tests talk to: the real one, and stand-ins for others."""

import io
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
from PIL import ExifTags, Image

from samples import draw


def jpeg(tag, seed, size=(64, 80), orientation=None):
    file, exif = io.BytesIO(), Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation or 1
    more = {"exif": exif} if orientation else {}
    draw(tag, np.random.default_rng(seed), size).save(file, "JPEG", quality=90, **more)
    return file.getvalue()


def until(condition, seconds=120):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "it did not happen in time"
        time.sleep(0.05)
    return result


@contextmanager
def serving(*arguments, **variables):
    """Yield a client of `mklvision serve`, with its `log()`, `pid` and `address`."""
    command = [
        sys.executable,
        "-m",
        "mklapps",
        "serve",
        *map(str, arguments),
        "--port",
        "0",
    ]
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as file:
        process = subprocess.Popen(command, stderr=file, stdout=file, env=os.environ | variables)
        try:
            until(lambda: "Ctrl-C" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            address = re.search(r"http://[^,]+", log.read_text().partition("Serving")[2])[0]
            with httpx.Client(base_url=address, trust_env=False, timeout=120) as client:
                client.log, client.pid, client.address = log.read_text, process.pid, address
                yield client
            assert "Traceback" not in log.read_text(), log.read_text()
        finally:
            process.kill()
            process.wait()


@contextmanager
def stand_in(answer):
    """Yield a server's `address` and its `requests`. `answer` gives status, headers and body."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = SimpleNamespace(
                method=self.command, path=self.path, headers=self.headers, body=body
            )
            requests.append(request)
            status, headers, content = answer(request)
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(content)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield SimpleNamespace(
                address=f"http://127.0.0.1:{server.server_port}", requests=requests
            )
        finally:
            server.shutdown()

"""A Hugging Face hub on loopback, whose downloads can be made to break."""

import hashlib
import os
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

NAME, COMMIT = "someone/network", "c0ffee" + "0" * 34


@contextmanager
def fake_hub(folder, home):
    """Serve a folder's files. As on the real hub, the weights are behind a redirect.

    `variables` lead a process here, and `ranges` has the Range of each request for the weights.
    Those requests take their fates from `plan`, and succeed once it is empty: a number of bytes
    after which the connection is cut, or "refuse", "busy", "ignore range", "damage", or "crawl",
    which sends half and then a trickle until `hurry` is set.
    """
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    weights = files["model.safetensors"]
    hub = SimpleNamespace(plan=[], ranges=[], paths=[], weights=weights, hurry=threading.Event())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            hub.paths.append(self.path)
            name = self.path.rpartition("/")[2]
            if self.path == "/store/weights":
                with suppress(ConnectionError):
                    self.send_weights()
            elif not self.path.startswith(f"/{NAME}/resolve/") or name not in files:
                self.begin(404, 0)
            elif name == "model.safetensors":
                linked = {"ETag": hashlib.sha256(weights).hexdigest(), "Size": len(weights)}
                headers = {f"X-Linked-{key}": value for key, value in linked.items()}
                self.begin(302, 0, headers | {"Location": f"{store_address}/store/weights"})
            else:
                self.begin(200, len(files[name]), {"ETag": hashlib.sha1(files[name]).hexdigest()})
                self.wfile.write(files[name] if self.command == "GET" else b"")

        do_HEAD = do_GET

        def send_weights(self):
            if self.command == "HEAD":
                linked = {"ETag": hashlib.sha256(weights).hexdigest()}
                return self.begin(200, len(weights), linked)
            hub.ranges.append(wanted := self.headers["Range"])
            fate = hub.plan.pop(0) if hub.plan else None
            if fate in ("refuse", "busy"):
                return self.begin(403 if fate == "refuse" else 503, 0)
            start = int(wanted[6:-1]) if wanted and fate != "ignore range" else 0
            rest = weights[start:][::-1] if fate == "damage" else weights[start:]
            part = {"Content-Range": f"bytes {start}-{len(weights) - 1}/{len(weights)}"}
            self.begin(206 if start else 200, len(rest), part if start else {})
            if fate == "crawl":
                self.wfile.write(rest[: (sent := len(rest) // 2)])
                while not hub.hurry.is_set():
                    self.wfile.write(rest[sent : (sent := sent + 1)])
                    time.sleep(0.05)
                rest = rest[sent:]
            return self.wfile.write(rest[:fate] if isinstance(fate, int) else rest)

        def begin(self, status, length, headers=()):
            self.send_response(status)
            for key, value in dict(headers, **{"Content-Length": length}).items():
                self.send_header(key, value)
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        store_address = f"http://localhost:{server.server_port}"
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
        hub.variables = inherited | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(home),
            "no_proxy": "127.0.0.1,localhost",
        }
        try:
            yield hub
        finally:
            hub.hurry.set()
            server.shutdown()

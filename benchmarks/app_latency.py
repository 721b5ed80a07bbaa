"""From confirming a batch to new suggestions on screen, against a page that only shows thumbnails.

Both are timed in Chromium, from the click until 24 new pictures have loaded. The plain page has a
button and `st.image` with ready thumbnails. For ten times the pictures, each photo's features are
added nine more times with a little noise, under hashes of their own: describing 37,540 photos would
take half an hour, and retraining sees only the features.
"""

import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

PLAIN = """
import streamlit as st
from app_latency import THUMBNAILS

turn = st.session_state["turn"] = st.session_state.get("turn", -1) + 1
st.button("Confirm")
st.image(THUMBNAILS[24 * turn : 24 * turn + 24], width=170)
"""

# Runs in the page: click, and wait until 24 pictures have loaded, none of which was there before.
TIMER = """async () => {
  const shadows = () => [...document.querySelectorAll("*")].map((e) => e.shadowRoot);
  const roots = () => [document, ...shadows().filter(Boolean)];
  const all = (query) => roots().flatMap((root) => [...root.querySelectorAll(query)]);
  const before = new Set(all("img").map((image) => image.src));
  const start = performance.now();
  all("button").find((button) => button.textContent === "Confirm").click();
  while (all("img").filter((i) => !before.has(i.src) && i.complete && i.naturalWidth).length < 24)
    await new Promise(requestAnimationFrame);
  return performance.now() - start;
}"""

THUMBNAILS: list[bytes] = []


def serve(voc: Path, kind: str, port: int, folder: Path) -> None:
    from app_latency import THUMBNAILS
    from mklapps.studio import server
    from mklvision import Workspace, read_dataset
    from mklvision.pictures.decoding import thumbnail

    data = read_dataset(voc, "train")
    if kind == "plain":
        THUMBNAILS += [thumbnail(path, 280 * 210) for path in data.pictures[:400]]
        (folder / "plain.py").write_text(PLAIN)
        server.run_script(folder / "plain.py", port)
        return
    workspace = Workspace(voc / "JPEGImages", store=folder / f"{kind}.sqlite")
    catalogue = workspace.catalogue
    catalogue.wait()
    space, times = catalogue.space, int(kind)
    digests = [digest + "-" * copy for copy in range(times) for digest in space.digests]
    X = np.tile(space.X, (times, 1))
    X[len(space) :] += (
        0.3
        * space.X.std(axis=0)
        * np.random.default_rng(0).standard_normal(X[len(space) :].shape, np.float32)
    )
    buffers = {name: np.tile(a[: len(space)], (times, 1)) for name, a in space._buffers.items()}
    catalogue.space = replace(
        space,
        digests=digests,
        rows={d: i for i, d in enumerate(digests)},
        _buffers=buffers | {"features": X},
    )
    scores = workspace._names.of
    workspace._names.of = lambda name, _, others: np.tile(scores(name, space, others), (times, 1))
    catalogue.places |= {digest: catalogue.places[digest[:32]] for digest in digests}
    show = catalogue.show
    catalogue.show = lambda digest: (
        show(digest[:32]) + digest[32:].encode() + str(time.time()).encode()
    )
    for t in map(data.tags.index, ("bird", "car", "chair", "dog", "person")):
        rows = np.flatnonzero(data.labels[:, t] > 0)[:3]
        workspace.label(
            (data.tags[t], catalogue.copies[data.pictures[i].resolve()], 1) for i in rows
        )
    server.serve(workspace, port, open_browser=False)


def main() -> None:
    from playwright.sync_api import sync_playwright

    from common import arguments

    voc, medians = arguments(__doc__, voc="one year of a VOCdevkit").voc, {}
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for kind in ("plain", "1", "10"):
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
            with subprocess.Popen([sys.executable, __file__, voc, kind, str(port), folder]) as app:
                while app.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
                    time.sleep(0.2)
                page = browser.new_page(viewport={"width": 1366, "height": 900})
                page.goto(f"http://127.0.0.1:{port}/{'' if kind == 'plain' else 'teach?tag=dog'}")
                page.locator("img").nth(23).wait_for()
                times = []
                for _ in range(12):
                    page.wait_for_timeout(1000)
                    times.append(page.evaluate(TIMER))
                page.close()
                app.kill()
            medians[kind] = statistics.median(times)
            print(
                f"{kind}: median {medians[kind]:.0f} ms, most {max(times):.0f}; "
                f"{medians[kind] / medians['plain']:.2f}x",
                flush=True,
            )


if __name__ == "__main__":
    if len(sys.argv) == 5:
        serve(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), Path(sys.argv[4]))
    else:
        main()

"""Downloads from a hub of our own, each in a process, as the client reads its address once."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hubs import COMMIT, NAME, fake_hub
from servers import until

SIZE = 3_000_000

START = f"""
import logging, sys
from mklvision import MklvisionError
from mklvision.base.settings import ImageTextSettings
from mklvision.views.networks import download, hub

logging.getLogger("mklvision").addHandler(logging.StreamHandler())
logging.getLogger("mklvision").setLevel(logging.INFO)
download._PAUSES = (0, 0, 0)

def fetch(revision=None):
    try:
        print(hub.folder_of(ImageTextSettings(name="{NAME}", revision=revision)))
    except MklvisionError as error:
        print(error)
"""


@pytest.fixture
def hub(tmp_path):
    (folder := tmp_path / "served").mkdir()
    (folder / "config.json").write_text("{}")
    (folder / "tokenizer.model").write_text("pieces")
    (folder / "model.safetensors").write_bytes(np.random.default_rng(0).bytes(SIZE))
    with fake_hub(folder, tmp_path / "home") as hub:
        yield hub


def start(hub, code="fetch()", **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    command = [sys.executable, "-c", START + code]
    return subprocess.Popen(command, env=hub.variables, encoding="utf-8", **options)


def finish(process):
    """Return what was printed, and the log."""
    try:
        printed, log = process.communicate(timeout=60)
    finally:
        process.kill()
    return printed.strip(), log


def assert_whole(hub, printed):
    folder = Path(printed)
    assert folder.name == COMMIT, printed
    assert (folder / "model.safetensors").read_bytes() == hub.weights
    assert (folder / "tokenizer.model").read_text() == "pieces"
    assert not partial_sizes(hub)


def partial_sizes(hub):
    return [path.stat().st_size for path in Path(hub.variables["HF_HOME"]).rglob("*.incomplete")]


def wait_for_half(hub):
    until(lambda: hub.ranges and sum(partial_sizes(hub)) > 0.45 * SIZE, 60)


def test_timeouts_that_mean_no_limit_are_taken(hub):
    hub.variables.update(HF_HUB_ETAG_TIMEOUT="1500000000", HF_HUB_DOWNLOAD_TIMEOUT="1500000000")
    assert_whole(hub, finish(start(hub))[0])


@pytest.mark.parametrize("revision", [None, COMMIT])
def test_the_size_is_said_first_and_the_hub_is_asked_once(hub, revision):
    printed, log = finish(start(hub, f"fetch({revision!r})"))
    assert_whole(hub, printed)
    first, *between, last = log.splitlines()
    assert first == f"Downloading the network {NAME}: 3 MB. This is done once."
    assert 3 <= len(between) <= 9 and last == f"Downloading {NAME}: 3 of 3 MB."
    assert hub.ranges == [None]

    hub.paths.clear()
    assert finish(start(hub, f"fetch({revision!r})")) == (printed, "")
    assert not hub.paths


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar(hub):
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    assert_whole(hub, finish(start(hub, stderr=theirs))[0])
    shown = os.read(ours, 65536).decode()
    os.close(ours), os.close(theirs)
    assert shown.index("3 MB. This is done once") < shown.index("3.00M/3.00M")
    assert "3 of 3 MB" not in shown


def test_a_cut_download_goes_on_in_the_same_run(hub):
    hub.plan = [*[500_000] * 4, "busy"]  # more breaks than tries, but most bring something
    assert_whole(hub, finish(start(hub))[0])
    assert hub.ranges == [None, *(f"bytes={500_000 * k}-" for k in (1, 2, 3, 4, 4))]


@pytest.mark.parametrize("failures", [["refuse"], [0, "busy", 0]])
def test_a_failed_download_goes_on_in_the_next_run(hub, failures):
    hub.plan = [2_000_000, *failures]
    message, _ = finish(start(hub))
    for words in ("could not be downloaded", "image_text.name", "tokenizer.model", "--config fast"):
        assert words in message
    assert not hub.plan and partial_sizes(hub) == [2_000_000]

    hub.ranges.clear()
    printed, log = finish(start(hub))
    assert_whole(hub, printed)
    assert hub.ranges == ["bytes=2000000-"] and "3 MB, of which 2 MB are here already" in log


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_an_interrupted_download_goes_on_in_the_next_run(hub, how):
    """It runs in a worker, as when pictures are described, where Ctrl-C itself does not reach."""
    hub.plan = ["crawl"]
    code = """
import signal
from mklkernels.parallel import thread_map
signal.signal(signal.SIGINT, signal.default_int_handler)
list(thread_map(fetch, [None], 2))
"""
    process = start(hub, code)
    wait_for_half(hub)
    process.send_signal(getattr(signal, how))
    finish(process)
    (kept,) = partial_sizes(hub)
    assert_whole(hub, finish(start(hub))[0])
    assert hub.ranges == [None, f"bytes={kept}-"] and kept > 0.45 * SIZE


def test_another_thread_can_watch_and_stop_a_download(hub):
    hub.plan = ["crawl"]
    code = f"""
import threading, time
from mklvision.views import current_download
(thread := threading.Thread(target=fetch)).start()
while not (state := current_download()) or state.done < {SIZE // 2}:
    time.sleep(0.01)
print(state)
with download.stopping_downloads():
    thread.join()
print(current_download())
fetch()
"""
    state, stopped, after, printed = finish(start(hub, code))[0].splitlines()
    assert state == f"Downloading {NAME}: 2 of 3 MB" and "was stopped" in stopped
    assert after == "None" and int(hub.ranges[1][6:-1]) >= SIZE / 2 - 20
    assert_whole(hub, printed)


def test_two_processes_share_one_download(hub):
    hub.plan = ["crawl"]
    first = start(hub)
    wait_for_half(hub)
    second = start(hub)
    assert "here already" in second.stderr.readline()
    hub.hurry.set()
    for printed, _ in [finish(first), finish(second)]:
        assert_whole(hub, printed)
    assert hub.ranges == [None]


def test_a_mirror_may_ignore_the_range(hub):
    hub.plan = [1_000_000, "ignore range"]
    assert_whole(hub, finish(start(hub))[0])
    assert hub.ranges == [None, "bytes=1000000-"]


def test_a_damaged_download_is_not_kept(hub):
    hub.plan = [1_000_000, "damage"]
    message, printed = finish(start(hub, "fetch(); fetch()"))[0].splitlines()
    assert "model.safetensors arrived damaged" in message
    assert_whole(hub, printed)
    assert hub.ranges == [None, "bytes=1000000-", None]


def test_without_links_the_weights_are_kept_once(hub):
    hub.variables["HF_HUB_DISABLE_SYMLINKS"] = "1"
    assert_whole(hub, finish(start(hub))[0])
    files = [path for path in Path(hub.variables["HF_HOME"]).rglob("*") if not path.is_dir()]
    assert sum(path.lstat().st_size for path in files) < 1.1 * SIZE


def test_offline_mode_asks_nothing(hub):
    hub.variables["HF_HUB_OFFLINE"] = "1"
    assert "could not be downloaded" in finish(start(hub))[0]
    assert not hub.paths

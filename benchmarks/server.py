"""The server against the command and the library, and over 5,000 requests with model swaps."""

import io
import os
import shutil
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
from PIL import Image

from common import MKLVISION, arguments, empty_cache, run, serving
from mklvision import Tagger

given = arguments(__doc__, model="a model", other="another model", photos="1,300 JPEGs or more")
photos = sorted(given.photos.glob("*.jpg"))


def probe(server, stop, times):
    while not stop.wait(0.2):
        start = time.perf_counter()
        server.ask("GET", "/health")
        times.append(time.perf_counter() - start)


with empty_cache() as scratch:
    (folder := scratch / "photos").mkdir()
    many = [shutil.copy(photo, folder) for photo in photos[:1000]]
    run(*MKLVISION, "annotate", given.model, photos[-1])  # converts the network

    def forget():
        for file in (scratch / "cache").glob("views.*"):
            file.unlink()

    command = (
        len(many) / run(*MKLVISION, "annotate", given.model, folder, "-o", scratch / "a.csv")[0]
    )
    forget()
    with serving(given.model) as server, ThreadPoolExecutor(9) as pool:
        stop, waits = threading.Event(), []
        pool.submit(probe, server, stop, waits)
        start = time.perf_counter()
        list(pool.map(lambda path: server.annotate(path.read_bytes()), photos[:1000]))
        served = len(many) / (time.perf_counter() - start)
        stop.set()
        print(
            f"8 clients: {served:.1f} a second, {served / command:.2f} of annotate's {command:.1f}"
        )
        print(f"/health under that load: at most {1000 * max(waits):.0f} ms")

        os.environ["MKLVISION_CACHE"] = str(scratch / "own")
        shutil.copytree(scratch / "cache" / "networks", scratch / "own" / "networks")
        tagger, times = Tagger.load(given.model), []
        for path in photos[1000:1150]:
            start = time.perf_counter()
            (own,) = tagger.annotate(path)
            middle = time.perf_counter()
            (theirs,) = server.annotate(path.read_bytes())[1]["results"]
            times.append((middle - start, time.perf_counter() - middle))
            assert theirs["probabilities"] == own.probabilities
        library, remote = 1000 * np.median(times, axis=0)
        print(f"One client: {remote:.0f} ms, {remote / library:.2f} of the library's {library:.0f}")

    # One good picture in ten is new to the server. All are checked against the library.
    taggers = {t.model.fingerprint: t for t in map(Tagger.load, (given.model, given.other))}
    good, huge = [photo.read_bytes() for photo in photos[:450]], io.BytesIO()
    Image.new("1", (17000, 17000)).save(huge, "PNG")
    bad = [([b"text"], 200), ([good[0][:999]], 200), ([huge.getvalue()], 413), ([], 422)]
    bad.append(([b""] * 257, 413))
    os.environ["MKLVISION_CACHE"] = str(scratch / "cache")
    forget()
    path, memory = scratch / "served.mklv", []
    shutil.copy(given.model, path)
    with serving(path) as server, ThreadPoolExecutor(8) as pool:

        def ask(i):
            if i % 250 == 0:
                turn = i // 250 % 3
                subprocess.run(
                    ["cp", (given.model, given.other, photos[0])[turn], path], check=True
                )
            if i % 50 == 0:
                memory.append(psutil.Process(server.pid).memory_info().rss / 1e6)
            return server.annotate(*(bad[i // 10 % 5][0] if i % 10 == 9 else [good[i // 11 % 450]]))

        answers = list(pool.map(ask, range(5000)))
        swaps = [
            line
            for line in server.ask("GET", "/metrics")[1].splitlines()
            if line.startswith(b"mklvision_model")
        ]
    os.environ["MKLVISION_CACHE"] = str(scratch / "own")
    right, wrong = {name: tagger.annotate(good) for name, tagger in taggers.items()}, 0
    for i, (status, answer) in enumerate(answers):
        if i % 10 == 9:
            wrong += status != bad[i // 10 % 5][1] or (
                status == 200 and not answer["results"][0]["error"]
            )
        else:
            wrong += (
                answer["results"][0]["probabilities"]
                != right[answer["model"]][i // 11 % 450].probabilities
            )
    print(f"Statuses {dict(Counter(status for status, _ in answers))}, {wrong} wrong, {swaps}")
    print("MB in each fifth:", *(f"{np.median(part):.0f}" for part in np.array_split(memory, 5)))

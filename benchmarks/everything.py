"""Every feature through each interface, on a tiny input, a usual one and ten times that.

The pictures are VOC's, mirrored and cut anew, so that nothing was tuned to them. It prints a table,
in about 20 minutes. The rows for Ray need root, and the one for the app needs Chromium.
"""

import argparse
import csv
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from common import MKLVISION, empty_cache, run, serving
from mklvision import read_dataset

FAST = "--config", "fast"  # the floors are those of its one network

sys.path.append(str(Path(__file__).parents[1] / "tests"))

CASES = Path(__file__).with_name("cases.py")
SIZES = (1, 50, 500)
IMPORTS = "import numpy, numba, cv2, onnxruntime, PIL.Image, pydantic, typer"


def case(*arguments):
    """Return the seconds that a function of cases.py took, and its process's peak in GB."""
    output = scratch / "seconds"
    peak = run(sys.executable, CASES, *arguments, output=output)[1]
    return float(output.read_text()), peak


def command(*arguments):
    return run(*MKLVISION, *arguments)


@cache
def python(code):
    return min(run(sys.executable, "-c", code)[0] for _ in range(3))


@cache
def network(folder):
    return case("network", folder)[0]


def forget():
    for file in (scratch / "cache").glob("views.*"):
        file.unlink()


@cache
def pictures(count, size=None):
    """Return a folder of new pictures, with VOC's labels in labels.csv."""
    (folder := scratch / f"{count} of {size}").mkdir()
    rows = np.random.default_rng(count).permutation(len(voc.pictures))[:count]
    if count < 20:  # enough of two tags
        dogs, cars = (np.flatnonzero(voc.labels[:, voc.tags.index(t)] > 0) for t in ("dog", "car"))
        rows = np.column_stack([dogs[:count], cars[:count]]).ravel()[:count]
    for i, row in enumerate(rows):
        image = ImageOps.crop(ImageOps.mirror(Image.open(voc.pictures[row])), 3)
        if size:  # with the fine detail that makes a large JPEG slow
            noise = Image.effect_noise(size, 40).convert("RGB")
            image = Image.blend(image.resize(size), noise, 0.1)
        image.save(folder / f"{i}.jpg", quality=90)
    table(folder / "labels.csv", voc.tags, voc.labels[rows] > 0)
    return folder


def table(path, tags, labels):
    with path.open("w", newline="") as file:
        rows = ([f"{i}.jpg", *map(int, row)] for i, row in enumerate(labels))
        csv.writer(file).writerows([["file", *tags], *rows])
    return path


def row(feature, interface, sizes, measure):
    """`measure` gives (seconds, GB) and the floor's seconds for one size."""
    cells = []
    for size in sizes:
        (seconds, peak), floor = measure(size)
        cells.append(f"{seconds:.3g} s, {peak:.1f} GB, {seconds / floor:.1f}x")
    print("|", " | ".join([feature, interface, *cells, *[""] * (3 - len(cells))]), "|", flush=True)


def uncached(timed, start=0.0, folder=pictures):
    def measure(size):
        forget()
        return timed(folder(size)), network(folder(size)) + start

    return measure


def peak_of(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def served(folder):
    files = [path.read_bytes() for path in folder.glob("*.jpg")]
    with serving(model) as server, ThreadPoolExecutor(8) as pool:
        start = time.perf_counter()
        list(pool.map(server.annotate, files))
        return time.perf_counter() - start, peak_of(server.pid)


def tagging():
    title, start = "Tag 1, 50, 500 photos", python(IMPORTS)
    row(title, "library", SIZES, uncached(lambda f: case("annotate", model, f)))
    row("", "command", SIZES, uncached(lambda f: command("annotate", model, f), start))
    row("", "server", SIZES, uncached(served))
    sized = uncached(lambda f: case("annotate", model, f), 0, lambda size: pictures(20, size))
    row(
        "Tag 20 of 0.004, 2.4, 24 megapixels",
        "library",
        [(64, 64), (1800, 1350), (5600, 4200)],
        sized,
    )


def training():
    sizes, start, output = (10, 100, 1000), python(IMPORTS), scratch / "trained.mklv"
    row("Train on 10, 100, 1,000", "library", sizes, uncached(lambda f: case("train", model, f)))
    row("", "command", sizes, uncached(lambda f: command("train", f, *FAST, "-o", output), start))


def tags():
    folder, rng = pictures(1000), np.random.default_rng(0)
    real = read_dataset(folder).labels > 0
    small = [np.asarray(Image.open(folder / f"{i}.jpg").resize((3, 3))) for i in range(1000)]
    looks = np.reshape(small, (1000, -1)) @ rng.normal(size=(27, 500))
    # Each is one of VOC's tags, in pictures of some colours.
    labels = np.tile(real, 25) & (looks > np.quantile(looks, 0.3, axis=0))
    command("train", folder, *FAST, "-o", scratch / "trained.mklv")

    def measure(count):
        file = table(
            folder / f"{count}.tags.csv", [f"t{t}" for t in range(count)], labels[:, :count]
        )
        times = case("train", model, file), case("svc", file)[0]
        file.unlink()
        return times

    row("Learn 2, 50, 500 tags from 1,000 cached, against SVC", "library", (2, 50, 500), measure)


def others():
    start, sizes = python(IMPORTS), (10, 50, 500)
    row("Evaluate 10, 50, 500", "library", sizes, uncached(lambda f: case("evaluate", model, f)))
    report = "--report", scratch / "report.html"
    row(
        "",
        "command, with report",
        sizes,
        uncached(lambda f: command("evaluate", model, f, *report), start),
    )

    def sidecars(size):
        plain = [command("annotate", model, pictures(size))[0] for _ in range(2)][1]
        timed = command("annotate", model, pictures(size), "--xmp")
        command("undo", pictures(size))
        return timed, plain + case("write", scratch, size)[0]

    row("Sidecars for 1, 50, 500 cached", "command", SIZES, sidecars)

    @cache
    def indexed(count):
        (folder := scratch / f"links {count}").mkdir()
        for i in range(count):
            (folder / f"{i}.jpg").symlink_to(pictures(50) / f"{i % 50}.jpg")
        command("search", model, folder, "--tag", "dog")
        return folder

    def searching(timed, start):
        return lambda n: (timed(indexed(n)), case("stat", indexed(n))[0] + start)

    sizes = (10, 2000, 20_000)
    row(
        "Search 10, 2,000, 20,000 indexed",
        "library",
        sizes,
        searching(lambda f: case("search", model, f), 0),
    )
    row(
        "",
        "command",
        sizes,
        searching(lambda f: command("search", model, f, "--tag", "dog"), start),
    )

    def pruning(size):
        trained = scratch / "trained.mklv"
        forget()
        floor = command("train", pictures(size), *FAST, "-o", trained)[0]
        forget()
        return command("prune", trained, pictures(size), "-o", scratch / "pruned.mklv"), floor

    row("Prune on 10, 50, 500, against training", "command", (10, 50, 500), pruning)


def labels():
    def files(count):
        (folder := scratch / f"labels {count}").mkdir(exist_ok=True)
        given, names = np.random.default_rng(0).random((count, 20)) < 0.15, voc.tags
        pairs = np.argwhere(given).tolist()
        coco = {
            "images": [{"id": i, "file_name": f"{i}.jpg"} for i in range(count)],
            "categories": [{"id": t, "name": tag} for t, tag in enumerate(names)],
            "annotations": [
                {"image_id": i, "category_id": t, "bbox": [0, 0, 9, 9]} for i, t in pairs
            ],
        }
        (folder / "coco.json").write_text(json.dumps(coco))
        return table(folder / "labels.csv", names, given), folder / "coco.json"

    def reading(kind, timed, start=0.0):
        return lambda n: (timed(path := files(n)[kind]), case("parse", path)[0] + start)

    sizes = (100, 10_000, 100_000)
    row(
        "Read a CSV of 100, 10,000, 100,000",
        "library",
        sizes,
        reading(0, lambda f: case("inspect", f)),
    )
    row("", "command", sizes, reading(0, lambda f: command("inspect", f), python(IMPORTS)))
    row("The same as COCO", "library", sizes, reading(1, lambda f: case("inspect", f)))


def app():
    from playwright.sync_api import sync_playwright

    sizes = (10, 50, 500)
    row(
        "Index 10, 50, 500 for the app",
        "library",
        sizes,
        uncached(lambda f: case("index", model, f)),
    )
    (plain := scratch / "plain.py").write_text(
        f"import streamlit as st\nst.image({[str(pictures(10) / f'{i}.jpg') for i in range(10)]})"
    )
    start = (
        "import sys; from mklapps.studio import server; "
        "server.run_script(sys.argv[1], int(sys.argv[2]))"
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def shown(*arguments):
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
            page, began = browser.new_page(), time.perf_counter()
            with subprocess.Popen([*arguments, str(port)], stderr=subprocess.DEVNULL) as process:
                while process.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
                    time.sleep(0.02)
                page.goto(f"http://127.0.0.1:{port}")
                page.locator("img").nth(9).wait_for()
                timed = time.perf_counter() - began, peak_of(process.pid)
                process.kill()
            page.close()
            return timed

        floor = min(shown(sys.executable, "-c", start, plain)[0] for _ in range(2))
        row(
            "Start until pictures show",
            "app",
            sizes,
            lambda n: (forget() or shown(*MKLVISION, "app", pictures(n), *FAST, "--port"), floor),
        )


def ray():
    from clusters import isolated

    bare = (
        "import os; os.environ['RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER'] = '0'; import ray; "
        "ray.init('local', include_dashboard=False); ray.data.range(2).map(lambda r: r).take_all()"
    )

    def inside(*arguments):
        with isolated() as node:
            shutil.copytree(scratch / "cache" / "networks", node.folder / "cache" / "networks")
            began, process, peak = time.perf_counter(), node.start(*arguments), 0
            while process.poll() is None:
                peak = max(peak, node.memory())
                time.sleep(0.25)
            assert not process.returncode, process.communicate()
            return time.perf_counter() - began, peak / 1e9

    start, on = inside(sys.executable, "-c", bare)[0], ("--ray", "local")
    row(
        "Tag 1, 50, 500",
        "Ray",
        SIZES,
        uncached(
            lambda f: inside(*MKLVISION, "annotate", model, f, *on, "-o", scratch / "a.csv"), start
        ),
    )
    row(
        "Train on 10, 100, 1,000",
        "Ray",
        (10, 100, 1000),
        uncached(
            lambda f: inside(*MKLVISION, "train", f, *FAST, "-o", scratch / "m.mklv", *on), start
        ),
    )


def cold():
    bare = python("import sys, typer; sys.argv.append('--help'); typer.run(lambda: 0)")
    row("`--help`, against Typer's own", "command", [0], lambda _: (command("--help"), bare))
    fit = "import mklkernels as m; m.MKLClassifier().fit([[0], [1], [2], [3]], [0, 0, 1, 1])"
    for title, arguments in {
        "tagging one photo": (*MKLVISION, "annotate", model, pictures(1)),
        "training on ten": (*MKLVISION, "train", pictures(10), *FAST, "-o", scratch / "m.mklv"),
        "`MKLClassifier`": (sys.executable, "-c", fit),
    }.items():
        os.environ["NUMBA_CACHE_DIR"] = str(scratch / title)
        first, second = (forget() or run(*arguments) for _ in range(2))
        row(
            f"First run of {title}, against the second",
            "compiling",
            [0],
            lambda _: (first, second[0]),
        )
    del os.environ["NUMBA_CACHE_DIR"]
    shutil.rmtree(scratch / "cache")
    first, second = (forget() or command("annotate", model, pictures(1)) for _ in range(2))
    row("First use of the network, likewise", "converting", [0], lambda _: (first, second[0]))


PARTS = {f.__name__: f for f in (tagging, training, tags, others, labels, app, ray, cold)}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", type=Path, help="a model with the fast preset, trained on VOC")
parser.add_argument("voc", type=Path, help="VOC2007")
parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}")
given = parser.parse_args()
model, voc = given.model.resolve(), read_dataset(given.voc, "val")
with empty_cache() as scratch:
    command("train", pictures(10), *FAST, "-o", scratch / "m.mklv")  # converts and compiles
    print("| Feature | Through | Tiny | Usual | Ten times that |\n|---|---|---|---|---|")
    for name in given.parts or PARTS:
        PARTS[name]()

"""Files to CSV on a GPU and on many cores, start-up included. It needs no download and no photos.

The networks have their real sizes and random weights. The pictures are crops of scikit-image's
photos in VOC's shapes, and the models are as large as those trained on VOC.

gpu: `default` against the usual `transformers` loop, which runs SigLIP 2 alone, and against a tuned
`DataLoader` that runs only the two networks. See torch_probe.py.
cores: `fast` and `default` on the processor, against a process on each core with its share.
"""

import argparse
import os
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

from common import MKLVISION, empty_cache, run, seconds
from mklkernels.arrays import unit_rows
from mklvision import Dataset, Tagger
from mklvision.model.names import NameScorer

PROBE = Path(__file__).with_name("torch_probe.py")
SHAPES = (
    [(500, 375)] * 9 + [(500, 333)] * 5 + [(375, 500)] * 3 + [(333, 500), (500, 400), (500, 281)]
)
N_TAGS = 20


def write_examples(folder: Path, count: int) -> Dataset:
    """A tag is a photo in a tint. Some labels are wrong, so most pictures are support vectors."""
    folder.mkdir()
    photos = [
        getattr(skimage.data, name)() for name in ("astronaut", "chelsea", "coffee", "rocket")
    ]
    tints = np.random.default_rng(0).uniform(0.5, 1, (N_TAGS, 3))

    def write(number: int) -> Path:
        rng, photo = np.random.default_rng(number), photos[number % len(photos)]
        top, left, bottom, right = rng.integers(1, 90, 4)
        crop = (photo[top:-bottom, left:-right] * tints[number % N_TAGS]).astype(np.uint8)
        image = Image.fromarray(crop).resize(SHAPES[rng.integers(len(SHAPES))])
        image.save(path := folder / f"{number}.jpg", quality=90)
        return path

    with ThreadPoolExecutor() as pool:
        paths = list(pool.map(write, range(count)))
    has = np.arange(count)[:, None] % N_TAGS == np.arange(N_TAGS)
    has |= np.random.default_rng(0).random(has.shape) < 0.015
    return Dataset(paths, [f"tag{t}" for t in range(N_TAGS)], np.where(has, 1, -1).astype(np.int8))


def write_models(scratch: Path, examples: Dataset) -> None:
    for preset in ("default", "fast"):
        (settings := scratch / f"{preset}.toml").write_text(
            f'extends = "{preset}"\nnames = false\n'
            'network.name = "dinov2"\nimage_text.name = "siglip"\n'
            "training = { p = 2, C = 1.5, trust = 1, folds = 2 }\n"
            "decisions = { yes = 0.5, review = 0.3 }\n"
        )
        model = Tagger.train(examples, settings).model
        if preset == "default":  # random words stand in for the text tower's, and cost as much
            words = unit_rows(
                np.random.default_rng(0).standard_normal((N_TAGS + 128, 768), np.float32)
            )
            config = model.config.model_copy(update={"names": True})
            model = replace(model, config=config, names=NameScorer(words[:N_TAGS], words[N_TAGS:]))
        Tagger(model).save(scratch / f"{preset}.mklv")
        print(f"{preset}: {len(model.support):,} support pictures")


_written = 0


def new_pictures(scratch: Path, count: int) -> Path:
    """Return a folder of pictures that no cache knows: copies, each with other bytes at its end."""
    global _written
    (folder := scratch / f"new{_written}").mkdir()
    originals = [path.read_bytes() for path in sorted((scratch / "examples").iterdir())]
    for number in range(_written, _written := _written + count):
        data = originals[number % len(originals)] + str(number).encode()
        (folder / f"{number}.jpg").write_bytes(data)
    return folder


def annotate(
    scratch: Path, preset: str, folder: Path, device: str, before: Iterable[object] = ()
) -> float:
    model, output = scratch / f"{preset}.mklv", folder.with_suffix(".csv")
    return run(*before, *MKLVISION, "annotate", model, folder, "-o", output, "--device", device)[0]


def on_gpu(scratch: Path, count: int, device: str, peer: str) -> None:
    np.savez(
        probe := scratch / "probe.npz",
        weights=np.zeros((N_TAGS, 768)),
        biases=np.full(N_TAGS, -9.0),
    )
    networks = scratch / "dinov2", scratch / "siglip"
    rivals = {
        "mklvision": lambda folder: annotate(scratch, "default", folder, device),
        "tuned DataLoader": lambda folder: run(peer, PROBE, "tuned", *networks, folder)[0],
        "transformers loop": lambda folder: run(
            peer, PROBE, "tag", networks[1], probe, folder, scratch / "peer.csv"
        )[0],
    }
    one, many, ours = new_pictures(scratch, 1), new_pictures(scratch, count), 0.0
    for name, tag in rivals.items():
        start, whole = tag(one), tag(many)
        ours = ours or whole
        print(
            f"{name:18} one picture {start:5.1f} s, {count:,} in {whole:6.1f} s: "
            f"{count / whole:6.0f} a second, and mklvision is {whole / ours:.2f}x as fast"
        )


def on_cores(scratch: Path, preset: str, each: int) -> None:
    cores = sorted(os.sched_getaffinity(0))
    annotate(scratch, preset, new_pictures(scratch, 1), "cpu")  # compiles
    ours = annotate(scratch, preset, new_pictures(scratch, each * len(cores)), "cpu")
    shares = {core: new_pictures(scratch, each) for core in cores}

    def alone(core: int) -> float:
        own = (f"MKLVISION_DATA={scratch}/data{core}", f"MKLVISION_CACHE={scratch}/cache{core}")
        return annotate(scratch, preset, shares[core], "cpu", ("env", *own, "taskset", "-c", core))

    for core in cores:  # no process waits for another's cache, and none has to convert
        (own := scratch / f"cache{core}").mkdir(exist_ok=True)
        if not (own / "networks").exists():
            (own / "networks").symlink_to(scratch / "cache" / "networks")
    with ThreadPoolExecutor(len(cores)) as pool:
        apart = seconds(lambda: list(pool.map(alone, cores)))
    count = each * len(cores)
    print(
        f"{preset}, {count:,} pictures on {len(cores)} cores: {count / ours:.0f} a second; "
        f"separate processes {count / apart:.0f}; ratio {apart / ours:.2f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="+", choices=["gpu", "cores"])
    parser.add_argument("--count", type=int, default=20_000, help="pictures for the GPU")
    parser.add_argument(
        "--each", type=int, default=800, help="for each core; with default, a third"
    )
    parser.add_argument("--examples", type=int, default=2500, help="pictures to train on")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--peer", default=sys.executable, help="a Python with transformers")
    given = parser.parse_args()
    with empty_cache() as scratch:
        run(given.peer, PROBE, "random", scratch / "dinov2", scratch / "siglip")
        write_models(scratch, write_examples(scratch / "examples", given.examples))
        if "gpu" in given.parts:
            on_gpu(scratch, given.count, given.device, given.peer)
        if "cores" in given.parts:
            on_cores(scratch, "fast", given.each)
            on_cores(scratch, "default", given.each // 3)

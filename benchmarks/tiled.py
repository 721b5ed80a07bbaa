"""Average precision on 60-pixel marks pasted into 12-megapixel pictures, by `tiled` and `default`.

A picture is one photo enlarged, or a mosaic of 64 photos at their own size, which is far busier.
Each of three marks is in it with a chance of a half. 60 pictures train, and 60 others test.
"""

import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from common import arguments, empty_cache
from mklvision import Dataset, Tagger, read_dataset

SIZE, SIDE = (4000, 3000), 60


def marks() -> dict[str, Image.Image]:
    target, chequer, cross = (
        Image.new("RGB", (SIDE, SIDE), c) for c in ("white", "yellow", "white")
    )
    for inset, colour in ((2, "red"), (12, "white"), (21, "red")):
        ImageDraw.Draw(target).ellipse((inset, inset, SIDE - inset, SIDE - inset), colour)
    for i in range(0, 9, 2):
        chequer.paste("blue", (i % 3 * 20, i // 3 * 20, i % 3 * 20 + 20, i // 3 * 20 + 20))
    for line in ((0, 0, SIDE, SIDE), (0, SIDE, SIDE, 0)):
        ImageDraw.Draw(cross).line(line, "black", 10)
    return {"target": target, "chequer": chequer, "cross": cross}


def make(folder: Path, photos: list[Path], across: int, count: int, seed: int) -> Dataset:
    rng, stamps = np.random.default_rng(seed), marks()
    labels = np.where(rng.random((count, len(stamps))) < 0.5, 1, -1)
    width, height = SIZE[0] // across, SIZE[1] // across
    paths = [folder / f"{across}-{seed}-{i}.jpg" for i in range(count)]
    for path, row in zip(paths, labels, strict=True):
        picture = Image.new("RGB", SIZE)
        for k, choice in enumerate(rng.choice(len(photos), across**2, False)):
            with Image.open(photos[choice]) as photo:
                picture.paste(
                    photo.resize((width, height)), (k % across * width, k // across * height)
                )
        for stamp, label in zip(stamps.values(), row, strict=True):
            if label > 0:
                picture.paste(stamp, tuple(rng.integers(0, np.array(SIZE) - SIDE).tolist()))
        picture.save(path, quality=90)
    return Dataset(paths, list(stamps), labels)


if __name__ == "__main__":
    root = arguments(__doc__, voc="one year of a VOCdevkit").voc
    with empty_cache() as folder:
        for name, across in (("enlarged", 1), ("mosaic", 8)):
            train, test = (
                make(folder, list(read_dataset(root, split).pictures), across, 60, seed)
                for seed, split in ((1, "train"), (2, "val"))
            )
            for preset in ("tiled", "fast"):
                tagger, start = Tagger.train(train, preset), time.perf_counter()
                aps = {tag: round(q.ap, 3) for tag, q in tagger.evaluate(test).tags.items()}
                seconds = (time.perf_counter() - start) / len(test.pictures)
                print(f"{name}, {preset}: AP {aps}, {seconds:.2f} s a picture", flush=True)

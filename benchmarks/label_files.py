"""Reading label files of 10,000 and 100,000 pictures with 20 tags, against only parsing them.

Times are of `inspect_data`, in the processor's seconds. The pictures are absent.
"""

import csv
import json
import time
from pathlib import Path

import numpy as np

from common import empty_cache
from mklvision import inspect_data


def write(folder: Path, n: int) -> list[Path]:
    labels, tags = np.random.default_rng(0).random((n, 20)) < 0.15, [f"t{t}" for t in range(20)]
    pairs = np.argwhere(labels).tolist()
    tables = {
        "columns": [
            ["file", *tags],
            *([f"{i}.jpg", *map(int, row)] for i, row in enumerate(labels)),
        ],
        "rows": [["file", "tag"], *([f"{i}.jpg", tags[t]] for i, t in pairs)],
    }
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    coco = {
        "images": [{"id": i, "file_name": f"{i}.jpg"} for i in range(n)],
        "categories": [{"id": t, "name": tag} for t, tag in enumerate(tags)],
        "annotations": [{"image_id": i, "category_id": t, "bbox": [0, 0, 9, 9]} for i, t in pairs],
    }
    (folder / "coco.json").write_text(json.dumps(coco))
    return [folder / name for name in ("columns.csv", "rows.csv", "coco.json")]


def parse(path: Path) -> object:
    with path.open() as file:
        return json.load(file) if path.suffix == ".json" else list(csv.reader(file))


for n in (10_000, 100_000):
    with empty_cache() as folder:
        for path in write(folder, n):
            times = []
            for read in (inspect_data, parse):
                start = time.process_time()
                read(path)
                times.append(time.process_time() - start)
            print(
                f"{n} pictures, {path.name}: {times[0]:.2f} s, {times[0] / times[1]:.0f}x parsing"
            )

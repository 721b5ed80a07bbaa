"""A small multi-label picture set, cut from the photos that scikit-image ships.

Each picture is a collage of pieces of one to three photos, and is tagged with their subjects.
Training pieces come from a photo's left half and test pieces from its right.
"""

from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

SIDE = 160

# By tag: the photo, and the (left, top, right, bottom) that shows the subject.
SUBJECTS = {
    "bricks": (skimage.data.brick, (0, 0, 512, 512)),
    "cat": (skimage.data.chelsea, (70, 0, 420, 300)),
    "coffee": (skimage.data.coffee, (90, 20, 490, 390)),
    "coins": (skimage.data.coins, (0, 20, 384, 300)),
    "grass": (skimage.data.grass, (0, 0, 512, 512)),
    "gravel": (skimage.data.gravel, (0, 0, 512, 512)),
    "stars": (skimage.data.hubble_deep_field, (0, 0, 1000, 872)),
}

_LAYOUTS = (
    [(0, 0, SIDE, SIDE)],
    [(0, 0, SIDE // 2, SIDE), (SIDE // 2, 0, SIDE, SIDE)],
    [(0, 0, SIDE, SIDE // 2), (0, SIDE // 2, SIDE, SIDE)],
    [(0, 0, SIDE // 2, SIDE), (SIDE // 2, 0, SIDE, SIDE // 2), (SIDE // 2, SIDE // 2, SIDE, SIDE)],
)


def write_scenes(root: Path, n_train: int = 120, n_test: int = 40) -> None:
    """Write the pictures and their labels in VOC's layout, with the splits `train` and `val`."""
    rng = np.random.default_rng(0)
    photos = {
        tag: Image.fromarray(load()).convert("RGB").crop(box)
        for tag, (load, box) in SUBJECTS.items()
    }
    lists = root / "ImageSets" / "Main"
    lists.mkdir(parents=True, exist_ok=True)
    for half, (split, count) in enumerate((("train", n_train), ("val", n_test))):
        regions = {
            tag: photo.crop(
                (half * (photo.width // 2), 0, (half + 1) * (photo.width // 2), photo.height)
            )
            for tag, photo in photos.items()
        }
        (root / "JPEGImages" / split).mkdir(parents=True, exist_ok=True)
        shown = {}
        for name in (f"{split}-{i:03}" for i in range(count)):
            picture, shown[name] = _collage(regions, rng)
            picture.save(root / "JPEGImages" / split / f"{name}.jpg", quality=90)
        for tag in SUBJECTS:
            lines = (f"{name} {1 if tag in tags else -1}\n" for name, tags in shown.items())
            (lists / f"{tag}_{split}.txt").write_text("".join(lines), "utf-8")


def _collage(
    regions: dict[str, Image.Image], rng: np.random.Generator
) -> tuple[Image.Image, list[str]]:
    layout = _LAYOUTS[rng.integers(len(_LAYOUTS))]
    tags = rng.choice(list(regions), len(layout), replace=False).tolist()
    picture = Image.new("RGB", (SIDE, SIDE))
    for tag, (left, top, right, bottom) in zip(tags, layout, strict=True):
        region, size = regions[tag], np.array([right - left, bottom - top])
        extent = size * rng.uniform(0.7, 1.0) * min(min(region.size) / SIDE, 1.6)
        corner = rng.uniform(0, region.size - extent)
        piece = region.resize((right - left, bottom - top), box=(*corner, *(corner + extent)))
        if rng.random() < 0.5:
            piece = piece.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        picture.paste(piece, (left, top))
    return picture, tags

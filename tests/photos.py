"""Real photos from scikit-image's samples, with an object at a known place."""

import numpy as np
from PIL import ExifTags, Image
from skimage import data

from mklvision.labels.boxes import overlaps


def write_photos(folder):
    """Return each photo's path, tag and edges in shares. The first is stored on its side."""
    photos = []
    for name, ground, (left, top), sideways in (
        ("cat", data.grass, (330, 40), True),
        ("coffee", data.gravel, (30, 230), False),
        ("cat", data.brick, (50, 200), False),
    ):
        image = Image.fromarray(ground()).convert("RGB").resize((640, 480))
        image.paste(Image.fromarray(getattr(data, name)()).resize((280, 200)), (left, top))
        (exif := Image.Exif())[ExifTags.Base.Orientation] = 6 if sideways else 1
        stored = image.transpose(Image.Transpose.ROTATE_90) if sideways else image
        stored.save(path := folder / f"{name}-{len(photos)}.jpg", exif=exif, quality=90)
        photos.append(
            (path, name, np.array([left, top, left + 280, top + 200]) / (640, 480, 640, 480))
        )
    return photos


def overlap(box, edges):
    """Return the intersection over union of (x, y, width, height) with a photo's object."""
    x, y, width, height = box
    return overlaps(np.array([x, y, x + width, y + height]), edges).item()

"""From a file to pixels: the one decoder that every interface uses."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from mklvision.errors import UnreadablePicture

Pixels = NDArray[np.uint8]
"""RGB, shape (height, width, 3)."""

Picture = Path | Image.Image

DECODER_VERSION = 1
"""Part of every cached view's key. Raise it when the same file would give other pixels."""

FORMATS = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png",),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
    "AVIF": (".avif",),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "PPM": (".ppm", ".pgm"),
}

# Pillow warns from half of the size at which it refuses, and cameras do make such pictures.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module="PIL")


@contextmanager
def opened(picture: Picture) -> Iterator[Image.Image]:
    """Yield the picture, not yet decoded. Any failure in the block is an `UnreadablePicture`."""
    try:
        if isinstance(picture, Image.Image):
            yield picture.copy()
        else:
            with Image.open(picture, formats=list(FORMATS)) as image:
                yield image
    except UnidentifiedImageError:
        raise UnreadablePicture("not a picture in a format that mklvision reads") from None
    except Exception as error:  # decoders raise nearly every type on damaged files
        raise UnreadablePicture(getattr(error, "strerror", None) or str(error)) from error


def read_pixels(picture: Picture, max_pixels: int) -> Pixels:
    """Return the whole picture, upright, shrunk to at most `max_pixels`."""
    with opened(picture) as image:
        # A JPEG decodes faster at 1/2, 1/4 or 1/8; falling a little short is worth the next step.
        image.draft("RGB", _size_within(image.size, int(0.8 * max_pixels)))
        ImageOps.exif_transpose(image, in_place=True)
        return shrink(np.asarray(_to_rgb(image)), max_pixels)


def shrink(pixels: Pixels, max_pixels: int) -> Pixels:
    """Return the picture with its shape kept and at most `max_pixels`; it is never enlarged."""
    import cv2  # only here, so that reading labels and models does not load it

    size = (pixels.shape[1], pixels.shape[0])
    smaller = _size_within(size, max_pixels)
    if smaller == size:
        return pixels
    return np.asarray(cv2.resize(pixels, smaller, interpolation=cv2.INTER_AREA), np.uint8)


def _size_within(size: tuple[int, int], max_pixels: int) -> tuple[int, int]:
    factor = min(1.0, math.sqrt(max_pixels / (size[0] * size[1])))
    return max(1, int(size[0] * factor)), max(1, int(size[1] * factor))


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Deep grey pictures seldom fill their range, and Pillow's conversion clips them at 255.
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        values -= values.min()
        image = Image.fromarray(np.rint(values * (255 / (values.max() or 1))).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")

"""A picture's size and orientation, from its header alone."""

from typing import NamedTuple

from PIL import ExifTags, Image

from mklvision.pictures.decoding import Picture, opened


class Layout(NamedTuple):
    size: tuple[int, int]
    """The upright picture's (width, height)."""
    orientation: int
    """As in EXIF, from 1 to 8."""


def read_layout(picture: Picture) -> Layout:
    with opened(picture) as image:
        # A PNG's own method would decode it, to look for metadata after the pixels.
        value = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
        orientation = int(value) if value is not None and value in range(1, 9) else 1
        swapped = orientation > 4 and image.format != "TIFF"  # Pillow turns a TIFF by itself
        return Layout((image.height, image.width) if swapped else image.size, orientation)

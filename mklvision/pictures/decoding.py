"""From a file to pixels: the one decoder that every interface uses."""

import io
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import IO, NamedTuple, cast

import numpy as np
import pi_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from mklvision.base.errors import PictureTooLarge, UnreadablePicture
from mklvision.base.remote import is_remote, read_remote
from mklvision.pictures.raw import is_raw, open_preview

Pixels = NDArray[np.uint8]
"""RGB, shape (height, width, 3)."""


@dataclass(frozen=True)
class Upload:
    """A picture file that is held in memory. Its name matters only for telling RAW."""

    data: bytes = field(repr=False)
    name: str = ""

    def __str__(self) -> str:
        return self.name or "a picture"


Picture = Path | Upload | Image.Image


class Layout(NamedTuple):
    size: tuple[int, int]
    """The upright picture's (width, height)."""
    orientation: int
    """As in EXIF, from 1 to 8."""


DECODER_VERSION = 2
"""Part of every cached view's key. Raise it when the same file would give other pixels."""

MAX_PIXELS = 250_000_000

FORMATS = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png",),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
    "AVIF": (".avif",),
    "HEIF": (".heic", ".heif", ".hif"),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "PPM": (".ppm", ".pgm"),
}

# By EXIF orientation. `exif_transpose` would also rewrite the metadata, and fails on odd ones.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

_PILLOW_FORMATS = [name for name in FORMATS if name != "HEIF"]
_PILLOWS_LIMIT = 89_478_485  # its default
_HEIF_TYPES = ("image/heic", "image/heif")
_above_pillows_limit = threading.RLock()


def open_file(picture: Path | Upload) -> IO[bytes]:
    if isinstance(picture, Upload):
        return io.BytesIO(picture.data)
    return io.BytesIO(read_remote(picture)) if is_remote(picture) else picture.open("rb")


@contextmanager
def opened(picture: Picture) -> Iterator[Image.Image]:
    """Yield the picture, not yet decoded. Any failure in the block is an `UnreadablePicture`."""
    try:
        if isinstance(picture, Image.Image):
            yield picture
        else:
            with open_file(picture) as file, _open_image(file, picture.name) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                yield image
    except UnidentifiedImageError:
        raise UnreadablePicture("not a picture in a format that mklvision reads") from None
    except Image.DecompressionBombError:
        raise PictureTooLarge(
            f"larger than the limit of {MAX_PIXELS // 10**6} megapixels; make a smaller copy"
        ) from None
    except Exception as error:  # decoders raise nearly every type on damaged files
        raise UnreadablePicture(getattr(error, "strerror", None) or str(error)) from error


@contextmanager
def _open_image(file: IO[bytes], name: str) -> Iterator[Image.Image]:
    """Pillow's limit on pixels is less than phones make, and is the host program's to set.

    So it is lifted only while a picture that needs it is open, one picture at a time.
    """
    try:
        image = _open_as_is(file, name)
    except Image.DecompressionBombError:
        pass
    else:
        if image.width * image.height <= _PILLOWS_LIMIT:
            yield image
            return
    with _above_pillows_limit:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            yield _open_as_is(file, name)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _open_as_is(file: IO[bytes], name: str) -> Image.Image:
    file.seek(0)
    if is_raw(name):
        return open_preview(file)
    try:
        return Image.open(file, formats=_PILLOW_FORMATS)
    except UnidentifiedImageError:
        file.seek(0)
        if not pi_heif.get_file_mimetype(file).startswith(_HEIF_TYPES):
            raise
    # Registering it with Pillow would replace the host program's own HEIF plugin.
    return cast(Image.Image, pi_heif.HeifImageFile(file))


def read_pixels(picture: Picture, max_pixels: int) -> Pixels:
    """Return the whole picture, upright, in sRGB, shrunk to at most `max_pixels`."""
    with opened(picture) as image:
        if image is not picture:  # the caller's own image must stay as it is
            # A JPEG decodes faster at 1/2, 1/4 or 1/8; falling a little short is worth the step.
            image.draft("RGB", _size_within(image.size, int(0.8 * max_pixels)))
        image.load()
        turn, profile = _TURNS.get(orientation(image)), image.info.get("icc_profile")
        image = _flattened(image)
        if (factor := math.isqrt(image.width * image.height // (4 * max_pixels))) > 1:
            image = image.reduce(factor)
        if turn is not None:
            image = image.transpose(turn)
        if profile and (transform := _to_srgb(profile, image.mode)):
            if image.mode == "RGB":  # cheaper on the small picture
                image = Image.fromarray(shrink(np.asarray(image), max_pixels))
            image = transform.apply(image)
        return shrink(np.asarray(image.convert("RGB")), max_pixels)


def read_layout(picture: Picture) -> Layout:
    """Return the size and orientation that `read_pixels` goes by, seldom decoding the picture."""
    with opened(picture) as image:
        if image.format == "PNG" and _may_end_with_exif(image):
            image.load()
        # A PNG's own method would always decode it, to look for metadata after the pixels.
        value = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
        turn = int(value) if value is not None and value in _TURNS else 1
        swapped = turn > 4 and image.format != "TIFF"  # Pillow turns a TIFF by itself
        return Layout((image.height, image.width) if swapped else image.size, turn)


def upright_size(picture: Picture) -> tuple[int, int]:
    """Return the whole picture's (width, height) as it is shown."""
    return read_layout(picture).size


def _may_end_with_exif(png: Image.Image) -> bool:
    """Tell whether EXIF, or a text that is long enough to hold it, follows a PNG's pixels."""
    if (file := getattr(png, "fp", None)) is None or not (tiles := getattr(png, "tile", None)):
        return False  # it is decoded already
    position = tiles[0].offset - 8
    while file.seek(position) and len(head := file.read(8)) == 8:
        length, kind = int.from_bytes(head[:4]), head[4:]
        if kind == b"eXIf" or (kind in (b"tEXt", b"zTXt", b"iTXt") and length > 64):
            return True
        position += length + 12
    return False


def thumbnail(picture: Picture, pixels: int) -> bytes:
    """Return a small JPEG."""
    return as_jpeg(read_pixels(picture, pixels))


def as_jpeg(pixels: Pixels) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=80)
    return file.getvalue()


def orientation(image: Image.Image) -> int:
    value: int = image.getexif().get(ExifTags.Base.Orientation) or 1
    return value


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


def _flattened(image: Image.Image) -> Image.Image:
    """Return it as 8-bit grey, RGB or CMYK, on white where it is transparent."""
    if image.mode.startswith(("I", "F")):
        # Deep grey pictures seldom fill their range, and Pillow's conversion clips them at 255.
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        values -= values.min()
        image = Image.fromarray(np.rint(values * (255 / (values.max() or 1))).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return the conversion from a colour profile, or None if it is sRGB or cannot be used."""
    try:
        source = ImageCms.getOpenProfile(io.BytesIO(profile))
        if "sRGB" in (source.profile.profile_description or ""):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None  # viewers, too, show such a picture as sRGB

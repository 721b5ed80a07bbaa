"""Camera RAW files, seen through the preview that the camera put in them."""

import io
from typing import IO

from PIL import ExifTags, Image

RAW_SUFFIXES = (
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".iiq", ".kdc", ".mef"),
    *(".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srw"),
)

_EXIF_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # by LibRaw's `flip`
_LEAST_SIDE = 400  # a smaller preview is an icon


def is_raw(name: str) -> bool:
    return name.lower().endswith(RAW_SUFFIXES)


def open_preview(file: IO[bytes]) -> Image.Image:
    """Return the largest preview, or with none worth using, the sensor's data at half size."""
    import rawpy  # only here: most collections have no RAW file

    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(file)
            try:
                data = raw.extract_thumb().data
            except rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError:
                pass
            else:
                if isinstance(data, bytes):
                    image: Image.Image = Image.open(io.BytesIO(data), formats=["JPEG"])
                else:
                    image = Image.fromarray(data)
                if max(image.size) >= _LEAST_SIDE:
                    # Previews are stored as the sensor lay, and most do not say so themselves.
                    image.getexif()[ExifTags.Base.Orientation] = _EXIF_ORIENTATIONS[raw.sizes.flip]
                    return image
            return Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True))
    except rawpy.LibRawError as error:
        raise ValueError("a damaged RAW file, or one from a camera that LibRaw lacks") from error

from .decoding import Upload, opened, read_pixels, thumbnail, upright_size
from .finding import is_picture
from .identity import signature
from .inputs import PictureFiles, count_pictures
from .raw import is_raw

__all__ = [
    "PictureFiles",
    "Upload",
    "count_pictures",
    "is_picture",
    "is_raw",
    "opened",
    "read_pixels",
    "signature",
    "thumbnail",
    "upright_size",
]

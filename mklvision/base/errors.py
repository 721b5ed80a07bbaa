"""Errors that a user can put right. Each message names the cause and the remedy."""

from importlib.util import find_spec


class MklvisionError(Exception):
    """Bad input, or something missing on this machine."""


class UnreadablePicture(MklvisionError):
    """A picture that cannot be decoded. Runs over many pictures skip it and go on."""


class PictureTooLarge(UnreadablePicture):
    """A picture with more pixels than the limit."""


class PicturesNotFound(MklvisionError):
    """A source of labels, none of whose pictures is where it was looked for."""


def require(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise MklvisionError(
            f'This needs the {extra} extra. In mklvision\'s folder, run: pip install ".[{extra}]"'
        )

"""Errors that a user can put right. Each message names the cause and the remedy."""


class MklvisionError(Exception):
    """Bad input, or something missing on this machine."""


class UnreadablePicture(MklvisionError):
    """A picture that cannot be decoded. Runs over many pictures skip it and go on."""


class PicturesNotFound(MklvisionError):
    """A source of labels, none of whose pictures is where it was looked for."""

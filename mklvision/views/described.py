"""What is known of one picture."""

from dataclasses import dataclass, field

from mklkernels.arrays import Floats
from mklvision.pictures.decoding import Picture


@dataclass(frozen=True)
class Described:
    """A picture's hash and its views as float16, or why it could not be read."""

    picture: Picture
    digest: str = ""
    views: dict[str, Floats] = field(default_factory=dict)
    error: str | None = None
    signature: tuple[int, int, int] = (0, 0, 0)
    """The file's size and times when it was read."""

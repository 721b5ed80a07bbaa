"""Where a picture's tags are."""

from dataclasses import dataclass, field

from mklkernels.arrays import Floats
from mklvision.model.annotation import Annotation


@dataclass(frozen=True)
class Detection:
    """One object. All is in pixels of the upright picture, from its top left corner."""

    tag: str
    score: float
    """From 0 to 1: the tag's probability, lowered for all but the picture's clearest object."""
    box: tuple[float, float, float, float]
    """(x, y, width, height), as in COCO."""
    peak: tuple[float, float]
    """The (x, y) where the map is highest."""
    outline: list[tuple[float, float]]
    """A polygon of (x, y) around the object."""


@dataclass(frozen=True)
class Located:
    """A picture's tags and their places. An unreadable picture has only its `annotation`."""

    annotation: Annotation
    size: tuple[int, int] = (0, 0)
    """The upright picture's (width, height)."""
    detections: list[Detection] = field(default_factory=list)
    """The highest score first."""
    maps: dict[str, Floats] = field(default_factory=dict)
    """For every tag, a coarse grid over the whole upright picture, from 0 to 1."""

"""The tables of sources and poolings.

Their functions are imported on first use, so that reading settings loads neither OpenCV nor
onnxruntime.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from mklkernels.registry import Registry

VIEWS_VERSION = 1
"""Part of every cached view's key. Raise it when the same pixels would give other views."""


class Source(NamedTuple):
    function: str | Callable[..., Any]
    """Takes pixels, and any section of the settings. Returns `LocalFeatures` or a vector.

    For a network it takes the section and the device, and returns a `PictureNetwork`."""
    section: str | None = None
    signed: bool = False
    version: str = ""
    """That of another package, whose new releases must not meet old views in the cache."""
    grey: bool = False
    """Whether it takes `small_grey` pixels, which such sources then share."""


class Pooling(NamedTuple):
    function: str
    """Takes `LocalFeatures` or their `Encoding`, each one's cell, and the number of cells."""
    needs_vocabulary: bool = False
    signed: bool = False


def _adopt(given: Any, version: str) -> Source:
    source = given if isinstance(given, Source) else Source(given, signed=True)
    return source._replace(version=version)


SOURCES = Registry(
    "mklvision.sources",
    {
        "colour": Source("colour:colour_histograms"),
        "colour-patches": Source("colour:colour_patches", "dense"),
        "gradients": Source("gradients:gradient_histograms", grey=True),
        "texture": Source("texture:binary_patterns", grey=True),
        "contrast": Source("contrast:contrast_histograms", grey=True),
        "flaws": Source("flaws:local_flaws", signed=True),
        "sift": Source("sift:dense_sift", "dense"),
        "network": Source("networks:load_network", "network", signed=True),
        "image-text": Source("networks:load_network", "image_text", signed=True),
    },
    _adopt,
)

POOLINGS = {
    "summary": Pooling("pooling:summary"),
    "all": Pooling("pooling:everything"),
    "mean": Pooling("pooling:mean"),
    "extremes": Pooling("pooling:extremes"),
    "words": Pooling("pooling:words", needs_vocabulary=True),
    "best": Pooling("pooling:best_matches", needs_vocabulary=True, signed=True),
    "peaks": Pooling("pooling:peaks", needs_vocabulary=True),
    "fisher": Pooling("fisher:fisher_vectors", needs_vocabulary=True, signed=True),
}

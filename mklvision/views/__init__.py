"""A view is one source of local features, pooled one way over a grid of cells.

These tables name the sources and poolings. Their functions are imported on first use, so that
reading settings loads neither OpenCV nor onnxruntime.
"""

from typing import NamedTuple

VIEWS_VERSION = 1
"""Part of every cached view's key. Raise it when the same pixels would give other views."""


class Source(NamedTuple):
    function: str
    """Takes pixels, and its section of the settings if it has one; returns `Features`."""
    section: str | None = None
    signed: bool = False


class Pooling(NamedTuple):
    function: str
    """Takes `Features` or their `Encoding`, each one's cell, and the number of cells."""
    needs_vocabulary: bool = False
    signed: bool = False


SOURCES = {
    "colour": Source("colour:colour_histograms"),
    "colour-patches": Source("colour:colour_patches", "dense"),
    "gradients": Source("gradients:gradient_histograms"),
    "texture": Source("texture:binary_patterns"),
    "contrast": Source("contrast:contrast_histograms"),
    "sift": Source("sift:dense_sift", "dense"),
    "network": Source("network:network_tokens", "network", signed=True),
}

POOLINGS = {
    "summary": Pooling("pooling:summary"),
    "mean": Pooling("pooling:mean"),
    "extremes": Pooling("pooling:extremes"),
    "words": Pooling("pooling:words", needs_vocabulary=True),
    "best": Pooling("pooling:best_matches", needs_vocabulary=True, signed=True),
    "peaks": Pooling("pooling:peaks", needs_vocabulary=True),
    "fisher": Pooling("fisher:fisher_vectors", needs_vocabulary=True, signed=True),
}

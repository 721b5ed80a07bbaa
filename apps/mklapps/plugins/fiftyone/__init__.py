"""mklvision in FiftyOne: a model for `apply_model`, three functions, and their operators."""

from mklapps.plugins.fiftyone.applying import apply, to_label
from mklapps.plugins.fiftyone.labels import learn
from mklapps.plugins.fiftyone.model import Model

__all__ = ["Model", "apply", "learn", "to_label"]

"""Reading a FiftyOne collection's samples."""

from typing import Any

from mklvision import MklvisionError


def paths_of(samples: Any) -> list[str]:
    if samples.media_type != "image" or samples._is_generated:
        raise MklvisionError("mklvision tags whole pictures. Choose a dataset or view of images.")
    return list(samples.values("filepath"))


def labels_in(value: Any) -> list[Any]:
    """Return the labels in a field's value, which is one, a list of them, or None."""
    name = getattr(value, "_LABEL_LIST_FIELD", None)
    return [label for label in (value[name] if name else [value]) if label]

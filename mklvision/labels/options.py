"""The options that say how to read a source of labels."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from mklvision.base.files import PathLike


class ReadOptions(TypedDict, total=False):
    """Each is also an option of the commands. See docs/labels.md."""

    images: PathLike
    tags: Sequence[str]
    absent: Literal["no", "unknown"]
    group: str
    labels: Literal["folders", "keywords"]
    picture_column: str
    tag_columns: Sequence[str]
    tag_separator: str
    sheet: str
    checked: bool

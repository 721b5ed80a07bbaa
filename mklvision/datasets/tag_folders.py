"""A folder per tag, perhaps inside a folder per split."""

import logging
import unicodedata
from pathlib import Path

import numpy as np

from mklvision.datasets.dataset import YES, Dataset
from mklvision.datasets.splits import FOR_TESTING, FOR_TRAINING, Split
from mklvision.errors import MklvisionError
from mklvision.folders import find_pictures

logger = logging.getLogger(__name__)


def read_tag_folders(root: Path, split: Split) -> Dataset | None:
    """Return each picture with a yes for its folder. Its other tags are unknown."""
    if not root.is_dir():
        return None
    found = [path.relative_to(root).parts for path in find_pictures(root)]
    if not found:
        raise MklvisionError(
            f"{root} holds no pictures. Put example pictures in it, in one folder per tag."
        )
    # A folder is a split only if tag folders are in it: `train` may well hold pictures of trains.
    nested = {parts[0] for parts in found if len(parts) > 2}
    splits = {name for name in nested if name.lower() in FOR_TRAINING + FOR_TESTING}
    if split.name is not None or (splits and (len(splits) > 1 or splits == nested)):
        chosen = split.choose(nested, root)
        root, found = root / chosen, [parts[1:] for parts in found if parts[0] == chosen]

    tagged = [parts for parts in found if len(parts) > 1]
    if not tagged:
        raise MklvisionError(
            f"The pictures in {root} have no tags. Sort examples into one folder per tag, "
            f"such as {root / 'cat'} and {root / 'dog'}."
        )
    if len(tagged) < len(found):
        logger.warning(f"Left out {len(found) - len(tagged)} pictures that are in no tag's folder.")
    # macOS hands over accented names in another Unicode form than the one that people type.
    tags, columns = np.unique(
        [unicodedata.normalize("NFC", parts[0]) for parts in tagged], return_inverse=True
    )
    labels = np.zeros((len(tagged), len(tags)), np.int8)
    labels[np.arange(len(tagged)), columns] = YES
    return Dataset([root.joinpath(*p) for p in tagged], tags.tolist(), labels, complete=False)

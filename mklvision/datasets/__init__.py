"""Reading labels. A reader returns None for a path that is not in its format."""

from pathlib import Path

from mklvision.datasets.dataset import NO, UNKNOWN, YES, Dataset
from mklvision.datasets.splits import FOR_TESTING, FOR_TRAINING, Split
from mklvision.datasets.tag_folders import read_tag_folders
from mklvision.datasets.voc import read_voc
from mklvision.errors import MklvisionError
from mklvision.files import PathLike

__all__ = ["NO", "UNKNOWN", "YES", "Dataset", "read_dataset"]

READERS = (read_voc, read_tag_folders)


def read_dataset(
    data: Dataset | PathLike, split: str | None = None, testing: bool = False
) -> Dataset:
    """Read labels. With no `split` named, take `train`; if `testing`, `val` or `test`."""
    if isinstance(data, Dataset):
        return data
    path = Path(data).expanduser()
    if not path.exists():
        raise MklvisionError(f"{path} does not exist. Check the path.")
    for read in READERS:
        if dataset := read(path, Split(split, FOR_TESTING if testing else FOR_TRAINING)):
            return dataset
    raise MklvisionError(
        f"{path} is not in a format that mklvision reads. "
        "Name a folder with one folder per tag, or a VOCdevkit folder."
    )

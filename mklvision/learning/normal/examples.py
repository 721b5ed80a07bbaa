"""Which pictures are good, and which show a real defect."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mklvision.base.cache import Cache
from mklvision.base.errors import MklvisionError
from mklvision.base.files import PathLike
from mklvision.base.progress import Progress
from mklvision.base.remote import is_remote
from mklvision.base.wording import counted
from mklvision.labels.answers import NO, YES
from mklvision.labels.assembling import combine
from mklvision.labels.boxes import latest_boxes
from mklvision.labels.dataset import Dataset
from mklvision.labels.formats.mvtec import ANOMALY, read_mvtec
from mklvision.labels.hierarchy import match_tags
from mklvision.labels.options import ReadOptions
from mklvision.labels.reading import Data, read_dataset
from mklvision.labels.splits import FOR_TRAINING, Split
from mklvision.learning.collection import Collection, find_examples
from mklvision.learning.extending import with_examples_of
from mklvision.learning.preparation import collect
from mklvision.learning.unlabelled import with_collection
from mklvision.model.model import Model
from mklvision.pictures.finding import is_picture
from mklvision.pictures.inputs import PictureFiles

logger = logging.getLogger(__name__)

_GOOD = {"good", "ok", "normal"}
_DEFECTIVE = {ANOMALY, "anomalies", "bad", "defect", "defects", "defective", "ng", "nok"}


def read_examples(
    data: Data, defects: Sequence[Path], tag: str, split: str | None, reading: ReadOptions
) -> Dataset:
    """Return a data set of the one `tag`: a no for a good picture, and a yes for a defect."""
    sources = [data] if isinstance(data, Dataset | str | os.PathLike) else list(data)
    datasets = [_read(source, tag, split, reading) for source in sources]
    if defects:
        datasets.append(_labelled(defects, tag, YES, reading))
    if not datasets:
        raise MklvisionError("There is nothing to read. Name a folder of good pictures.")
    return combine(datasets)


def _read(source: Dataset | PathLike, tag: str, split: str | None, reading: ReadOptions) -> Dataset:
    if isinstance(source, Dataset) or _has_labels(Path(source).expanduser(), split):
        dataset = read_dataset(source, split, **reading)
        if not (own := match_tags([tag, ANOMALY], dataset.tags)):
            raise MklvisionError(
                f"The labels have no tag {tag!r}, only {', '.join(dataset.tags[:5]) or 'none'}. "
                "Name a folder of good pictures, and any real defects with --defects."
            )
        dataset = dataset.with_tags([dataset.tags.index(next(iter(own.values())))])
        boxes = [[replace(box, tag=tag) for box in each] for each in dataset.boxes or ()]
        return replace(dataset, tags=[tag], labels=dataset.presumed_labels(), boxes=boxes or None)
    if split is not None:
        raise MklvisionError(f"{source} has no splits. Leave out --split.")
    root = Path(source).expanduser()
    pictures = PictureFiles.among(root)
    depth = max(len(root.parts) - 1, 0)
    folders = {name.lower() for picture in pictures for name in picture.parts[depth:-1]}
    tops = {picture.parts[depth + 1].lower() for picture in pictures if picture.parts[depth + 2 :]}
    if suspect := sorted(folders & _DEFECTIVE or (tops - _GOOD if tops & _GOOD else ())):
        raise MklvisionError(
            f"Every picture in {source} would count as good, also those in {suspect[0]!r}. "
            "Name only the folders of good pictures, and any real defects with --defects."
        )
    return _labelled(pictures, tag, NO, reading)


def _has_labels(path: Path, split: str | None) -> bool:
    if path.is_dir():
        return read_mvtec(path, Split(split, FOR_TRAINING)) is not None
    return not is_picture(path.name) and (path.is_file() or (is_remote(path) and bool(path.suffix)))


def _labelled(pictures: Sequence[Path], tag: str, label: int, reading: ReadOptions) -> Dataset:
    if (group := reading.get("group")) not in (None, "folder"):
        raise MklvisionError("--group: these pictures have no columns. Use --group folder.")
    groups = [str(picture.parent) for picture in pictures] if group else None
    return Dataset(pictures, [tag], np.full((len(pictures), 1), label, np.int8), groups=groups)


def gather(
    dataset: Dataset, others: Sequence[Path], cache: Cache, progress: Progress,
    earlier: Model | None = None,
) -> Collection:  # fmt: skip
    """Return the labelled pictures: of `dataset`, of an `earlier` model, and answered `others`."""
    examples = collect(dataset, cache, progress)
    if earlier is not None:
        examples = _with_earlier(examples, earlier, cache)
    if others:
        examples = with_collection(examples, others, cache, progress)
    return examples.take(np.flatnonzero(examples.dataset.human_labels).tolist())


def _with_earlier(added: Collection, model: Model, cache: Cache) -> Collection:
    places = find_examples(model.digests) | dict(zip(added.digests, added.paths, strict=True))
    kept = model.labelled & places.keys()
    if 2 * (gone := len(model.labelled) - len(kept)) > len(model.labelled):
        raise MklvisionError(
            f"{gone} of the model's {len(model.labelled)} pictures are no longer where it was "
            "trained. Name their folder as DATA too, or train without --from."
        )
    if gone:
        logger.warning(f"Left out {counted(gone, 'old picture')} that could not be found.")
    both = with_examples_of(model, kept, places, added, cache)
    given = both.dataset.boxes or [()] * len(both.digests)
    pairs = zip(both.digests, given, strict=True)
    boxes = [latest_boxes([model.boxes.get(digest, ()), own]) for digest, own in pairs]
    return replace(both, dataset=both.dataset.with_boxes(boxes))

"""MVTec AD's layout: `train/good`, `test/good`, `test/<defect>`, and masks in `ground_truth`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mklkernels.parallel import thread_map
from mklvision.base.errors import UnreadablePicture
from mklvision.labels.answers import NO, YES
from mklvision.labels.parsed import Entry, ParsedLabels
from mklvision.labels.regions import Frame, Region
from mklvision.labels.shapes import Runs
from mklvision.labels.splits import FOR_TESTING, Split, is_split
from mklvision.pictures.decoding import opened
from mklvision.pictures.finding import find_pictures, is_litter

ANOMALY = "anomaly"
MASKS = "ground_truth"

_GOOD = "good"


def read_mvtec(root: Path, split: Split) -> ParsedLabels | None:
    """Return the one tag `anomaly`. Each connected part of a mask is an object."""
    tops = _folders(root)
    kinds = {name: _folders(folder).keys() for name, folder in tops.items() if is_split(name)}
    # With no masks, `train/good` beside `train/bad` is a folder per tag.
    has_masks = MASKS in tops and "test" in kinds and any(_GOOD in each for each in kinds.values())
    if not has_masks and not (kinds.get("train") == {_GOOD} and "test" in kinds):
        return None
    pictures = {name: list(find_pictures(tops[name])) for name in kinds}
    if split.defaults == FOR_TESTING:  # any `validation` holds only good parts
        split = Split(split.name, ("test",))
    chosen = split.choose(list(pictures), root)
    parsed = ParsedLabels(root, "MVTec AD", True, declared=[ANOMALY], located=True, split=chosen)
    parsed.splits = {name: len(paths) for name, paths in pictures.items()}
    masks = _masks(tops[MASKS]) if MASKS in tops else {}
    masked: list[tuple[Entry, Path]] = []
    for path in pictures[chosen]:
        inner = path.relative_to(tops[chosen])
        if len(inner.parts) == 1:
            parsed.notices.append(f"Left out {path}, which is not in `good` or a defect's folder.")
            continue
        entry, is_good = parsed.entry(str(path)), inner.parts[0].lower() == _GOOD
        entry.path = path
        entry.set_label(ANOMALY, NO if is_good else YES)
        # Each split numbers its pictures from 0, and the masks are those of `test`.
        if masks and not is_good and chosen == "test":
            if not (own := masks.get(_key(inner.with_suffix("")), [])):
                parsed.notices.append(f"{path} has no mask in {MASKS}, so only its tag is kept.")
            masked += [(entry, mask) for mask in own]
    read = thread_map(_regions, [mask for _, mask in masked])
    for (entry, mask), regions in zip(masked, read, strict=True):
        if isinstance(regions, str):
            parsed.notices.append(f"{mask}: {regions}, so only its picture's tag is kept.")
        else:
            entry.regions += regions
    return parsed


def _folders(folder: Path) -> dict[str, Path]:
    return {p.name.lower(): p for p in folder.iterdir() if not is_litter(p.name) and p.is_dir()}


def _key(path: Path) -> str:
    return path.as_posix().casefold()


def _masks(folder: Path) -> dict[str, list[Path]]:
    """Return the masks of `crack/000` under that name: `000_mask.png`, `000.png` or `000/*`."""
    masks: dict[str, list[Path]] = {}
    for path in find_pictures(folder):
        name = (inner := path.relative_to(folder)).with_suffix("")
        for key in {_key(name), _key(name).removesuffix("_mask"), _key(inner.parent)}:
            masks.setdefault(key, []).append(path)
    return masks


def _regions(path: Path) -> list[Region] | str:
    """Return a mask's objects, or why it has none."""
    try:
        return list(_parts(path)) or "the mask is empty"
    except UnreadablePicture as error:
        return f"the mask cannot be read ({error})"


def _parts(path: Path) -> Iterator[Region]:
    from scipy import ndimage  # slow to import, and other formats do without it

    with opened(path) as image:
        values = np.asarray(image.convert("L"))
    # A mask is white with soft edges, or holds small numbers for the kinds of defect.
    parts, _ = ndimage.label(values > (127 if values.max() > 127 else 0), np.ones((3, 3)))
    frame = Frame(values.shape[1], values.shape[0])
    for number, (rows, columns) in enumerate(ndimage.find_objects(parts), 1):
        runs = Runs.of_mask(parts[rows, columns] == number, columns.start, rows.start)
        edges = columns.start, rows.start, columns.stop, rows.stop
        yield Region(ANOMALY, str(path), frame, edges, runs)

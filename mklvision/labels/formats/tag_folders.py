"""A folder per tag. A folder in it is a child of that tag."""

import re
from collections.abc import Sequence
from pathlib import Path

from mklvision.base.errors import MklvisionError
from mklvision.labels.hierarchy import SEPARATOR, implied_tags, nested
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import ParsedLabels
from mklvision.labels.splits import is_split

_STORAGE = re.compile(
    r"(19|20)\d\d(\d{4})?([-_. ].*)?|\d{3}(?!\d)[a-z_][a-z0-9_]{4}|dcim|camera( roll)?"
    r"|(jpeg)?images?|imgs?|photos|pictures|jpe?g|raw|originals|(train|val|test)[-_]?(jpg|images|\d{4})",
    re.IGNORECASE,
)


def is_storage(name: str) -> bool:
    """Tell a folder that is named for a date, a camera or a file type, and not for a subject."""
    return _STORAGE.fullmatch(name) is not None


def read_tag_folders(root: Path, pictures: Sequence[Path], options: ReadOptions) -> ParsedLabels:
    """Return each picture with a yes for its folder. Its other tags are unknown."""
    parsed, tags = ParsedLabels(root, "folders", complete=False), {}
    places = [path.parts[len(root.parts) : -1] for path in pictures]
    seconds = {folders[1] for folders in places if len(folders) > 1}
    split_inside = len(seconds) > 1 and all(map(is_split, seconds))  # cat/train, cat/test
    for path, folders in zip(pictures, places, strict=True):
        if folders not in tags:
            deeper = () if options.get("group") == "folder" else folders[1 + split_inside :]
            names = [*folders[:1], *(name for name in deeper if not is_storage(name))]
            tags[folders] = nested(names)
        entry = parsed.entry(str(path))
        entry.path, entry.splits = path, folders[1:2] if split_inside else ()
        entry.set_label(tags[folders])
    named = set(filter(None, tags.values()))
    parsed.declared = sorted(implied_tags(named))
    if not named:
        raise MklvisionError(
            f"The pictures in {root} have no tags. Give them keywords, or sort them into one "
            "folder per tag, such as tagged/cat and tagged/dog, and name the folder above: tagged."
        )
    # Beside a single tag's folder, loose pictures are all there is to tell the tag from.
    if sum(SEPARATOR not in tag for tag in parsed.declared) > 1:
        parsed.entries = [entry for entry in parsed.entries if entry.labels]
        if loose := len(pictures) - len(parsed.entries):
            parsed.notices.append(f"Left out {loose} pictures that are in no tag's folder.")
    return parsed

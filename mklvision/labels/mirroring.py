"""Labels in a store. Readers see a mirror of it, with its label files and empty pictures."""

from collections.abc import Callable
from pathlib import Path

from mklkernels.parallel import thread_map
from mklvision.base.remote import is_remote, is_remote_folder, stand_ins
from mklvision.labels.formats.files import is_label_file
from mklvision.labels.formats.mvtec import MASKS
from mklvision.labels.locating import LABEL_FOLDERS
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import ParsedLabels
from mklvision.pictures.finding import is_picture, walk_remote

_AT_ONCE = 16


def read_mirrored(
    source: Path, options: ReadOptions, read: Callable[[Path, ReadOptions], ParsedLabels]
) -> ParsedLabels:
    images = Path(options["images"]) if "images" in options else None
    files: dict[Path, bool] = {}  # and whether each is copied
    if images and is_remote(images) and is_remote_folder(images):
        files |= dict.fromkeys(walk_remote(images), False)
    if is_remote(source):
        home = source if (whole := is_remote_folder(source)) else source.parent
        if not images:
            inner = home.name.lower() in LABEL_FOLDERS and len(home.parts) > 2
            files |= dict.fromkeys(walk_remote(home.parent if inner else home), False)
        inside = (
            [p for p in files if p.is_relative_to(source)] if not images else walk_remote(source)
        )
        files |= {path: _holds_labels(path, source) for path in inside} if whole else {source: True}
    with stand_ins() as mirror:
        wanted = [pair for pair in files.items() if pair[1] or is_picture(pair[0].name)]
        list(thread_map(lambda pair: mirror.add(*pair), wanted, _AT_ONCE))
        own: ReadOptions = {**options, "images": mirror.local(images)} if images else options
        parsed = read(mirror.local(source), own)
        parsed.source = mirror.remote(parsed.source)
        parsed.notices = [mirror.renamed(notice) for notice in parsed.notices]
        for entry in parsed.entries:
            entry.name, entry.group = mirror.renamed(entry.name), mirror.renamed(entry.group)
            entry.path = entry.path and mirror.remote(entry.path)
            entry.regions = [r._replace(place=mirror.renamed(r.place)) for r in entry.regions]
    return parsed


def _holds_labels(path: Path, source: Path) -> bool:
    return is_label_file(path.name) or path.is_relative_to(source / MASKS)

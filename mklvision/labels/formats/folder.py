"""Working out where a folder keeps its labels: in files, in keywords, or in folders' names."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from mklvision.base.errors import MklvisionError
from mklvision.labels.formats.files import is_label_file, read_file
from mklvision.labels.formats.keywords import read_keywords
from mklvision.labels.formats.mvtec import read_mvtec
from mklvision.labels.formats.own import OWN_OUTPUT
from mklvision.labels.formats.tag_folders import is_storage, read_tag_folders
from mklvision.labels.formats.voc import read_voc
from mklvision.labels.formats.voc_xml import is_voc_xml, read_voc_xml_files
from mklvision.labels.hierarchy import levels
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import ParsedLabels
from mklvision.labels.splits import Split, is_split
from mklvision.pictures.finding import pictures_among, walk
from mklvision.pictures.manifests import manifest_name, read_manifest

_SAMPLE = 300  # pictures whose keywords are looked at, before folders are taken as the tags


def read_folder(root: Path, split: Split, options: ReadOptions) -> ParsedLabels:
    if "labels" not in options and (
        parsed := read_voc(root, split, options) or read_mvtec(root, split)
    ):
        return parsed
    entries = list(walk(str(root)))
    pictures = [Path(entry.path) for entry in pictures_among(entries)]
    others = [Path(entry.path) for entry in entries if is_label_file(entry.name)]
    if not pictures and not others:
        raise MklvisionError(
            f"{root} holds no pictures. Put example pictures in it, in one folder per tag."
        )
    tops = _tops(root, pictures)
    chosen, splits = _choose_folder(root, tops, pictures, others, split)
    if chosen is None:
        return _read(root, pictures, others, options, split)
    pictures, others = (
        [p for p in ps if _below(root, p)[0] == chosen] for ps in (pictures, others)
    )
    parsed = _read(root / chosen, pictures, others, options, split)
    parsed.split, parsed.splits = chosen, {name: tops[name] for name in splits | {chosen}}
    return parsed


def _below(root: Path, path: Path) -> tuple[str, ...]:
    return path.parts[len(root.parts) :]


def _tops(root: Path, paths: list[Path], depth: int = 1) -> Counter[str]:
    """Count, for each folder in `root`, the files that lie at least `depth` folders down."""
    return Counter(parts[0] for path in paths if len(parts := _below(root, path)) > depth)


def _choose_folder(
    root: Path, tops: Counter[str], pictures: list[Path], others: list[Path], split: Split
) -> tuple[str | None, set[str]]:
    """Return the folder of the split to read, if `root` is laid out in splits, and all splits."""
    # A folder is a split only if labels are in it: `train` may well hold pictures of trains.
    labelled = {*_tops(root, pictures, depth=2), *_tops(root, others)}
    if len(tops) > 1 and all(map(is_split, tops)):
        labelled = set(tops)
    splits = set(filter(is_split, labelled))
    asked_for = split.name is not None and split.name.lower() in map(str.lower, labelled)
    alone = bool(splits) and splits == labelled and len(tops) <= 1
    if asked_for or alone or len(splits) > 1:
        return split.choose(sorted(labelled), root), splits
    return None, splits


def _read(
    root: Path, pictures: list[Path], others: list[Path], options: ReadOptions, split: Split
) -> ParsedLabels:
    """Take the first that holds labels: VOC's XML, tag folders, a label file, keywords."""
    sidecars = [path for path in others if path.suffix.lower() == ".xmp"]
    if options.get("labels") == "keywords":
        return read_keywords(root, pictures, sidecars)
    if options.get("labels") == "folders":
        return read_tag_folders(root, pictures, options)

    tops = _tops(root, pictures)
    subjects = {name for name in tops if not is_storage(name)}
    named_for_tags = len(subjects) > max(1, len(tops) / 2)
    xml = [path for path in others if path.suffix.lower() == ".xml"]
    if (not named_for_tags or (root / "Annotations").is_dir()) and any(map(is_voc_xml, xml[:3])):
        parsed = read_voc_xml_files(root, xml, options)
        if parsed.format != OWN_OUTPUT or not pictures:
            return parsed

    files = [p for p in others if p.suffix.lower() != ".xmp" and _is_at_hand(_below(root, p))]
    if pictures:  # beside which our own boxes must not hide the owner's labels
        ours = {root / name for name, _ in read_manifest(root / manifest_name("yolo"))}
        files = [path for path in files if path not in ours]
    if named_for_tags:
        _refuse_rival_keywords(root, pictures, subjects)
        parsed = read_tag_folders(root, pictures, options)
        if files:
            parsed.notices.append(f"The folders are the tags; {files[0]} was not read.")
        return parsed

    if sum(path.suffix == ".txt" for path in files) > max(2, len(pictures) / 2):
        raise MklvisionError(f"{root} seems to be YOLO's, which is not read. Export it as COCO.")
    found, errors = _read_label_file(root, files, options, split)
    if found:
        return found

    keywords = read_keywords(root, pictures, sidecars)
    if any(entry.labels for entry in keywords.entries):
        all_in_one_subject = subjects and list(tops.values()) == [len(pictures)]
        if not all_in_one_subject:
            return keywords
        _refuse_rival_keywords(root, pictures, subjects)
    elif not subjects:  # nothing has labels, so the likeliest source gets to say why
        if errors:
            raise errors[0]
        if keywords.entries and (sidecars or keywords.model_tags or not pictures):
            return keywords
    return read_tag_folders(root, pictures, options)


def _read_label_file(
    root: Path, files: list[Path], options: ReadOptions, split: Split
) -> tuple[ParsedLabels | None, list[MklvisionError]]:
    """Return the one file that holds labels, if any does, and why others could not be read."""
    files, chosen = _of_split(files, split, root)
    read, errors = [], []
    for path in files:
        try:
            read.append(read_file(path, options))
        except MklvisionError as error:
            errors.append(error)
    read = [parsed for parsed in read if parsed.format != OWN_OUTPUT and parsed.entries]
    if len(read) > 1:
        names = ", ".join(str(parsed.source) for parsed in read[:4])
        raise MklvisionError(f"{root} holds several label files. Name one of: {names}.")
    if not read:
        return None, errors
    read[0].split = chosen
    return read[0], errors


def _of_split(files: list[Path], split: Split, root: Path) -> tuple[list[Path], str | None]:
    """Choose among files such as `instances_train2017.json` and `instances_val2017.json`."""
    names = {p: next(filter(is_split, re.findall("[a-z]+", p.stem.lower())), "") for p in files}
    if len(available := sorted(set(names.values()) - {""})) < 2:
        return files, None
    chosen = split.choose(available, root)
    return [path for path in files if names[path] == chosen], chosen


def _is_at_hand(parts: Sequence[str]) -> bool:
    return len(parts) == 1 or (len(parts) == 2 and parts[0].lower() in ("annotations", "labels"))


def _refuse_rival_keywords(root: Path, pictures: list[Path], folders: set[str]) -> None:
    """Stop if the keywords might be meant. Downloaded pictures bring a few of their own."""
    sample = read_keywords(root, pictures[:: len(pictures) // _SAMPLE + 1], []).entries
    uses = Counter(tag for entry in sample for tag in entry.labels)
    common = [tag for tag, count in uses.most_common(3) if count >= 3]
    names = {name.casefold() for name in folders}
    agree = all(not names.isdisjoint(levels(tag.casefold())) for tag in common)
    if not agree and sum(bool(entry.labels) for entry in sample) >= len(sample) / 10:
        raise MklvisionError(
            f"The tags in {root} could be its folders ({', '.join(sorted(folders)[:3])}) or its "
            f"pictures' keywords ({', '.join(common)}). Use --labels folders or --labels keywords."
        )

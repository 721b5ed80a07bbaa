"""CVAT's "for images" XML. A picture has the label of each tag and shape on it."""

from pathlib import Path

from mklvision.base.documents import Element
from mklvision.base.errors import MklvisionError
from mklvision.labels.answers import YES
from mklvision.labels.options import ReadOptions
from mklvision.labels.parsed import BY_MODEL, ParsedLabels


def read_cvat(root: Element, path: Path, options: ReadOptions) -> ParsedLabels | None:
    if str(root.tag).rpartition("}")[2] != "annotations":
        return None
    if root.find("{*}track") is not None:
        raise MklvisionError(f'{path} holds video tracks. Export it as "CVAT for images".')
    parsed = ParsedLabels(path, "CVAT", complete=True)
    labels = root.iterfind("{*}meta//{*}labels/{*}label")
    parsed.declared = [
        label.findtext("{*}name") or "" for label in labels if label.find("{*}parent") is None
    ]
    for image in root.iterfind("{*}image"):
        entry = parsed.entry(image.get("name", "").strip(), f"line {image.sourceline}")
        entry.splits = tuple(filter(None, [image.get("subset")]))
        for shape in image.iterfind("*[@label]"):
            entry.set_label(
                shape.get("label", ""), BY_MODEL if shape.get("source") == "auto" else YES
            )
    # CVAT lists the pictures that nobody has opened yet, too.
    touched = [entry for entry in parsed.entries if YES in entry.labels.values()]
    if len(touched) < len(parsed.entries):
        parsed.complete = False
        parsed.notices.append(
            f"{len(parsed.entries) - len(touched)} pictures have no label by a person, so the "
            "task counts as unfinished. If it is finished, use --absent no."
        )
    return parsed

"""CVAT's "for images" XML. A picture has the label of each tag and shape on it."""

from pathlib import Path

from mklvision.base.documents import Element
from mklvision.base.errors import MklvisionError
from mklvision.labels.dataset import YES
from mklvision.labels.options import Reading
from mklvision.labels.parsed import BY_MODEL, Findings


def read_cvat(root: Element, path: Path, options: Reading) -> Findings | None:
    if str(root.tag).rpartition("}")[2] != "annotations":
        return None
    if root.find("{*}track") is not None:
        raise MklvisionError(f'{path} holds video tracks. Export it as "CVAT for images".')
    findings = Findings(path, "CVAT", complete=True)
    labels = root.iterfind("{*}meta//{*}labels/{*}label")
    findings.declared = [
        label.findtext("{*}name") or "" for label in labels if label.find("{*}parent") is None
    ]
    for image in root.iterfind("{*}image"):
        entry = findings.entry(image.get("name", "").strip(), f"line {image.sourceline}")
        entry.splits = tuple(filter(None, [image.get("subset")]))
        for shape in image.iterfind("*[@label]"):
            entry.say(shape.get("label", ""), BY_MODEL if shape.get("source") == "auto" else YES)
    # CVAT lists the pictures that nobody has opened yet, too.
    touched = [entry for entry in findings.entries if YES in entry.labels.values()]
    if len(touched) < len(findings.entries):
        findings.complete = False
        findings.notices.append(
            f"{len(findings.entries) - len(touched)} pictures have no label by a person, so the "
            "task counts as unfinished. If it is finished, use --absent no."
        )
    return findings

"""Putting the plugin where FiftyOne looks. It lists the operators, and points here."""

from pathlib import Path

import fiftyone as fo

_FILES = {
    "fiftyone.yml": """name: "@mklvision/tagger"
description: Tag by name, learn your own tags, find their boxes, and see what to label next.
version: "1.2.0"
operators: [tag_by_name, learn, apply, label_next]
""",
    "__init__.py": "from mklapps.plugins.fiftyone.operators import register\n",
}


def install() -> Path:
    folder = Path(fo.config.plugins_dir, "mklvision")
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in _FILES.items():
        (folder / name).write_text(text, "utf-8")
    return folder

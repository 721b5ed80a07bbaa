"""Putting the plugin where FiftyOne looks. It only points here, so an upgrade needs no new one."""

from pathlib import Path

import fiftyone as fo

_FILES = {
    "fiftyone.yml": """name: "@mklvision/tagger"
description: Learn your own tags from a label field, apply them, and see what to label next.
version: "1.0.0"
operators: [learn, apply, label_next]
""",
    "__init__.py": "from mklapps.plugins.fiftyone.operators import register\n",
}


def install() -> Path:
    folder = Path(fo.config.plugins_dir, "mklvision")
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in _FILES.items():
        (folder / name).write_text(text, "utf-8")
    return folder

"""Where a project's models are kept, and what Label Studio calls them."""

import re
from datetime import datetime
from typing import Any

from mklapps.plugins.label_studio.form import Form
from mklapps.plugins.label_studio.versions import Versions
from mklvision import Tagger
from mklvision.base import data_folder, key_of

UID = r"^[0-9]{1,18}\.[0-9]{1,18}$"
"""A project's number and time of creation, which tell it from those of other Label Studios."""

UNTRAINED = "mklvision-untrained"


def uid_of(project: dict[str, Any]) -> str:
    return f"{int(project['id'])}.{int(datetime.fromisoformat(project['created_at']).timestamp())}"


def versions_of(uid: str) -> Versions:
    return Versions(data_folder() / "label-studio" / uid)


def version_name(number: int, fingerprint: str, form: Form) -> str:
    """Return a name that changes whenever predictions would. 0 was not trained on the project."""
    shapes: list[object] = [
        (c.name, c.kind, c.most, c.as_paths, c.choices, sorted(c.inner)) for c in form.controls
    ]
    shapes += [control.name for control in form.controls if control.required]
    shapes += [control.most_boxes for control in form.controls if control.most_boxes]
    return f"mklvision-{number}-{key_of(fingerprint, form.image, form.key, shapes)[:8]}"


def given_version(tagger: Tagger, form: Form) -> str:
    """Return the name of a model that was trained elsewhere. Two may differ in their maps alone."""
    fingerprint, locator = tagger.model.fingerprint, tagger.model.locator
    if form.drawn and locator is not None:
        fingerprint += locator.fingerprint
    return version_name(0, fingerprint, form)


def is_ours(name: str | None) -> bool:
    return bool(re.fullmatch(r"mklvision-\d+-[0-9a-f]{8}", name or ""))

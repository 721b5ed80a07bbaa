"""The words that a project's choices are known by before anyone has labelled."""

from importlib.metadata import version

from mklapps.plugins.label_studio.form import Control, Form
from mklapps.plugins.label_studio.projects import version_name
from mklapps.plugins.words import affirms, denies, depicts, plain
from mklvision.base import Config, key_of
from mklvision.labels import levels

_MOST = 1000  # each takes a fifth of a second, once


def names_of(form: Form, config: Config) -> dict[str, str]:
    """Return the tags that can be given with no example, each with its description or none."""
    if not config.names or len(form.tags) > _MOST:
        return {}
    given = form.match(list(config.descriptions))
    described = {tag: config.descriptions[name] for name, tag in given.items()}
    names = {}
    for control in form.controls:
        for tag in control.choices:
            if tag not in names and (words := described.get(tag) or _words(control, tag)):
                names[tag] = "" if words == levels(tag)[-1] else words
    return names


def named_version(form: Form, config: Config, names: dict[str, str]) -> str:
    """Return what Label Studio calls the tagger for these names, without making it."""
    for_maps = {"network", "tile"} if form.drawn else set()
    settings = config.model_dump_json(include={"pixels", "image_text", "decisions", *for_maps})
    return version_name(0, key_of(version("mklvision"), settings, names), form)


def _words(control: Control, tag: str) -> str | None:
    value, hint = control.texts[tag]
    if depicts(value):
        return value
    if not denies(value) and depicts(hint):
        return hint
    return plain(control.name) if affirms(value) and depicts(control.name) else None

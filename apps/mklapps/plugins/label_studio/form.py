"""A project's labelling config: which picture it shows, and which tags it asks for."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from mklvision import Annotation, MklvisionError
from mklvision.base import Element, parse_xml
from mklvision.labels import ancestors, implied_tags, innermost, levels, match_tags, nested

RECTANGLES = "rectanglelabels"

_FIX = "Correct it under Settings, Labeling Interface."


@dataclass(frozen=True)
class Control:
    """A Choices, Taxonomy or RectangleLabels element."""

    name: str
    kind: str
    most: int | None
    """How many may be chosen, or how many boxes each label may have."""
    as_paths: bool
    choices: dict[str, tuple[str, ...]]
    """Each tag as results spell it, from the outermost level."""
    inner: frozenset[str]
    """The tags that only their children can give."""
    required: bool
    texts: dict[str, tuple[str, str]]
    """Each tag's value as people see it, and its hint."""
    most_boxes: dict[str, int] = field(default_factory=dict)
    """For the labels that have their own limit."""


@dataclass(frozen=True)
class Form:
    image: str
    key: str
    """Where a task's data has the picture."""
    controls: list[Control]

    @cached_property
    def tags(self) -> list[str]:
        return list(dict.fromkeys(tag for control in self.controls for tag in control.choices))

    @cached_property
    def drawn(self) -> dict[str, Control]:
        """The tags that get boxes, each with the first RectangleLabels that has it."""
        rectangles = [control for control in self.controls if control.kind == RECTANGLES]
        return {tag: control for control in reversed(rectangles) for tag in control.choices}

    @cached_property
    def questions(self) -> list[Control]:
        """The controls that ask about the whole picture."""
        return [control for control in self.controls if control.kind != RECTANGLES]

    def picture(self, task: dict[str, Any]) -> object:
        value: Any = task["data"]
        if self.key not in value and "$undefined$" in value:  # uploaded before there was a config
            return value["$undefined$"]
        for step in [self.key] if self.key in value else self.key.split("."):
            value = value.get(step) if isinstance(value, dict) else None
        return value

    def chosen(self, annotation: dict[str, Any]) -> set[str]:
        """Return the tags that an annotation gives, with their parents."""
        results = annotation.get("result") or ()
        return implied_tags([tag for result in results for tag in self.tags_in(result)])

    def tags_in(self, result: dict[str, Any]) -> Iterator[str]:
        """Yield the form's tags that one result of an annotation names."""
        value = result.get("value") or {}
        for choice in value.get("choices") or value.get("taxonomy") or value.get(RECTANGLES) or ():
            path = tuple(choice) if isinstance(choice, list) else (choice,)
            if tag := self._by_spelling.get((result.get("from_name", ""), path)):
                yield tag

    @cached_property
    def _by_spelling(self) -> dict[tuple[str, tuple[str, ...]], str]:
        """A tag may be spelled by its whole path, or by its last level."""
        pairs = [(c.name, path, tag) for c in self.controls for tag, path in c.choices.items()]
        return {(n, p[-1:]): tag for n, p, tag in pairs} | {(n, p): tag for n, p, tag in pairs}

    def match(self, known: Sequence[str]) -> dict[str, str]:
        """Return the form's tag for those of a model that have one, by name or by last level."""
        return _match(known, self.tags)

    def prediction(self, annotation: Annotation, own: dict[str, str]) -> dict[str, Any]:
        """Return a prediction's result and score, without boxes. `own` is from `match`."""
        chances = {own[tag]: p for tag, p in annotation.probabilities.items() if tag in own}
        suggested = [own[tag] for tag in annotation.suggested() if tag in own]
        implied = set(suggested) - set(innermost(suggested))
        results = []
        for control in self.questions:
            offered = control.choices.keys() - implied - control.inner
            picked = [tag for tag in suggested if tag in offered][: control.most]
            if control.required and not picked and not annotation.unfamiliar:
                # People must choose, so the likeliest will do, if the model knows every choice.
                known = control.choices.keys() <= chances.keys()
                leaves = [tag for tag in innermost(control.choices) if known]
                picked = sorted(leaves, key=lambda tag: -chances[tag])[:1]
            paths = [control.choices[tag] for tag in picked]
            result: dict[str, Any] = {
                "from_name": control.name,
                "to_name": self.image,
                "type": control.kind,
                "value": {control.kind: [list(p) if control.as_paths else p[-1] for p in paths]},
                # It stays on copies made in bulk, which must not be learned from.
                "origin": "prediction",
            }
            results.append(
                result | ({"score": min(map(chances.__getitem__, picked))} if picked else {})
            )
        sure = min((max(p, 1 - p) for p in chances.values()), default=0.5)
        return {"result": results, "score": 0.5 if annotation.unfamiliar else sure}


@lru_cache(64)
def read_form(config: str) -> Form:
    root = parse_xml(config.encode(errors="replace"), Path("The labelling config"))
    images = {e.get("name"): e.get("value", "") for e in _named(root, "image")}
    asking = [
        e
        for e in (*_named(root, "choices", "taxonomy"), *_named(root, RECTANGLES))
        if images.get(_attribute(e, "toName"), "").startswith("$")
        and "true" not in (_attribute(e, "perRegion"), _attribute(e, "perItem"))
    ]
    if not asking:
        raise MklvisionError(
            f"The labelling config has no Choices, Taxonomy or RectangleLabels for a whole Image. "
            f"{_FIX}"
        )
    image = _attribute(asking[0], "toName")
    controls = [_control(e) for e in asking if _attribute(e, "toName") == image]
    if not any(control.choices for control in controls):
        raise MklvisionError(
            "The labelling config lists no Choice or Label; those from a task or an apiUrl are "
            f"not read. {_FIX}"
        )
    uses = Counter(tag for c in controls if c.kind != RECTANGLES for tag in c.choices)
    for i, control in enumerate(controls):
        if control.kind == RECTANGLES:  # a box of a dog and the choice "Dog" are one tag
            earlier = dict.fromkeys(tag for c in controls[:i] for tag in c.choices)
            same = _match(list(control.choices), list(earlier))
            controls[i] = _renamed(control, {tag: same.get(tag, tag) for tag in control.choices})
        elif any(uses[tag] > 1 for tag in control.choices):  # two questions may both have "Yes"
            prefixed = {tag: nested([f"{control.name}: {tag}"]) for tag in control.choices}
            controls[i] = _renamed(control, prefixed)
    return Form(image, images[image][1:], controls)


def _match(known: Sequence[str], tags: Sequence[str]) -> dict[str, str]:
    found, uses = match_tags(known, tags), Counter(levels(t)[-1] for t in tags)
    leaves = {levels(t)[-1]: t for t in tags if uses[levels(t)[-1]] == 1}
    spare = [leaf for leaf, tag in leaves.items() if tag not in found.values()]
    rest = {levels(tag)[-1]: tag for tag in known if tag not in found}
    return found | {rest[own]: leaves[leaf] for own, leaf in match_tags(rest, spare).items()}


def _renamed(control: Control, names: dict[str, str]) -> Control:
    return replace(
        control,
        choices={names[tag]: path for tag, path in control.choices.items()},
        inner=frozenset(names[tag] for tag in control.inner if tag in names),
        texts={names[tag]: texts for tag, texts in control.texts.items()},
        most_boxes={names[tag]: most for tag, most in control.most_boxes.items()},
    )


def _control(element: Element) -> Control:
    kind, found = str(element.tag).lower(), list(_choices(element, (), ()))
    choices = {tag: spelled for tag, spelled, _ in found}
    texts = {tag: (levels(tag)[-1], _attribute(e, "hint")) for tag, _, e in found}
    most, limits = _most(element), {tag: n for tag, _, e in found if (n := _most(e)) is not None}
    if kind == "choices" and _attribute(element, "choice") != "multiple":
        most = 1
    as_paths = kind == "taxonomy" or _attribute(element, "allowNested") == "true"
    parents = frozenset(parent for tag in choices for parent in ancestors(tag))
    inner = parents if _attribute(element, "leafsOnly") == "true" else frozenset()
    required = _attribute(element, "required") == "true" and not _attribute(element, "visibleWhen")
    name = element.get("name", "")
    return Control(name, kind, most, as_paths, choices, inner, required, texts, limits)


def _most(element: Element) -> int | None:
    usages = _attribute(element, "maxUsages")
    return int(usages) if usages.isdecimal() else None


def _choices(
    element: Element, names: tuple[str, ...], spelled: tuple[str, ...]
) -> Iterator[tuple[str, tuple[str, ...], Element]]:
    """Yield each tag, its spelling in results, and its Choice or Label."""
    for child in element:
        value = child.get("value", "")
        if str(child.tag).lower() not in ("choice", "label"):
            yield from _choices(child, names, spelled)
        elif nested([value]) and not value.startswith("$"):
            below = (*names, value), (*spelled, child.get("alias") or value)
            yield nested(below[0]), below[1], child
            yield from _choices(child, *below)


def _named(root: Element, *names: str) -> Iterator[Element]:
    return (element for element in root.iter() if str(element.tag).lower() in names)


def _attribute(element: Element, name: str) -> str:
    return next((str(v) for k, v in element.items() if str(k).lower() == name.lower()), "")

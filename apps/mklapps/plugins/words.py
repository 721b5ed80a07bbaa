"""Which of another program's label names say what a picture shows."""

import re

_AFFIRMING = {"yes", "y", "true", "present", "positive", "ja", "oui", "sí", "si", "sim", "да", "是"}
_DENYING = re.compile(
    r"(no|not|non|none|nothing|neither|without|false|absent|negative|n/a|others?|unknown|unsure"
    r"|unclear|maybe|skip|can'?t|cannot|don'?t|nein|keine?|nicht|ohne|sans|sin|não|нет|否)\b"
)
_EMPTY = """
    answer answers bad category categories check choice choices class classes
    classification fail good high image img item kind label labels low medium misc ok okay option
    options pass photo picture quality question reject rejected accept accepted approved result
    review select status tag tags taxonomy type valid invalid value correct incorrect relevant
    irrelevant
"""


def plain(name: str) -> str:
    """Return `has_red-car` or `isRedCar` as `red car`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_?:-]+", " ", name).strip().lower()
    return re.sub(r"^(is|has|contains|shows) (there )?(an? )?", "", words)


def affirms(name: str) -> bool:
    return plain(name) in _AFFIRMING


def denies(name: str) -> bool:
    """Tell `No`, `Other` and `no dog`. The network would find a dog in the last."""
    return bool(_DENYING.match(plain(name)))


def depicts(name: str) -> bool:
    """Tell whether a name can be looked for in a picture, unlike `Yes`, `B` or `class_07`."""
    words = set(re.findall(r"[^\W\d]+", plain(name))) - set(_EMPTY.split())
    meaningful = any(len(word) > 1 or not word.isascii() for word in words)
    return meaningful and not (affirms(name) or denies(name))

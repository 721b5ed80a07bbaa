"""The words that people put in a table's header, and in its cells for yes and no."""

import re
from functools import lru_cache

from mklvision.labels.answers import NO, UNKNOWN, YES

_PICTURE = r"(image|img|picture|photo|pic|bild|foto)"
_PICTURE_HEADINGS = (  # the surest first
    re.compile(rf"{_PICTURE}?(file)?path|{_PICTURE}?file(name)?|fname|datei(name)?|fichier"),
    re.compile(rf"{_PICTURE}s?(name|url)?|url|sourcefile"),
    re.compile(rf"{_PICTURE}id|fileid"),
    re.compile("name"),
    re.compile("id"),
)
ONE_TAG = re.compile(
    r"(tag|label|class|category|keyword|choice|subject)(name|id|index)?\d*|target|klasse"
)
SEVERAL_TAGS = re.compile(r"(tag|label|keyword|choice|subject)(name)?s|classes|categories")
ANSWER = re.compile("value|present|answer|verdict|decision|confidence|score|correct|applies|yesno")
SPLIT = re.compile("split|set|subset|partition|dataset|usage|phase")
BOOKKEEPING = re.compile(
    r"|unnamed\d*|id|annotationid|index|no|nr|row|width|height|depth|[xy](min|max|\d)|annotator"
    "|isvalid|iscrowd|checked|reviewed|done|total"
)
"""Never a tag."""
ASIDE = re.compile(
    BOOKKEEPING.pattern + "|[xywh]|bbox|size|notes?|comments?|remarks?|description|caption|title"
    "|source|licen[cs]e|author|date|time|timestamp|createdat|updatedat|leadtime|agreement"
    "|occluded|truncated|difficult|group|rating"
)
"""A tag only among other columns of yes and no."""

_YES = "1 +1 x yes y true t ✓ ✔ ja wahr oui vrai sí si verdadero"
_NO = "0 -1 no n false f - – ✗ nein falsch non faux falso"
_UNKNOWN = "? na n/a #n/a nan null none unknown"
_ANSWERS = {
    word: label
    for label, words in ((YES, _YES), (NO, _NO), (UNKNOWN, _UNKNOWN))
    for word in words.split()
}


@lru_cache(maxsize=4096)
def plain(heading: str) -> str:
    """Return a heading as it is compared: `File Name` and `file_name` are both `filename`."""
    return re.sub(r"[\W_]+", "", heading.casefold())


def picture_rank(heading: str) -> int | None:
    """Return how unsure it is that this heads the pictures, from 0; or None if it does not."""
    return next((i for i, p in enumerate(_PICTURE_HEADINGS) if p.fullmatch(plain(heading))), None)


def names_pictures(heading: str) -> bool:
    return len(heading) < 40 and picture_rank(heading) is not None


@lru_cache(maxsize=4096)
def answer(cell: str) -> int | None:
    """Return the label that a cell stands for, or None if it is no kind of yes or no."""
    return _ANSWERS.get(re.sub(r"(?<=\d)[.,]0*$", "", cell.casefold().replace("−", "-")))

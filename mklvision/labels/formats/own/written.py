"""The `written` cell of our tables: what a row said when it was written.

With it, a file shows by itself what its owner has edited, on any machine and after any sorting,
filtering or pasting. It holds only ASCII and starts with a letter, so spreadsheets leave it alone.
"""

import re
import zlib
from functools import lru_cache
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from mklvision.labels.formats.tables.spreadsheets import ascii_part

BY_TAG, BY_PICTURE = "tags", "pictures"
COLUMNS = {
    BY_TAG: ("path", "tag", "probability", "decision", "by", "note", "written"),
    BY_PICTURE: ("path", "status", "tags", "review", "error", "by", "by_person", "written"),
}
UNFAMILIAR = "unfamiliar"
"""The `note` of a picture that is unlike the examples. Its likeliest tag always has a row."""

_ITEM = r"(?:yes|review|no):(?:model|person):[\w.~%-]+"
_CELL = re.compile(rf"(none|{_ITEM}(?:\+{_ITEM})*)/(\w*)/([0-9a-f]{{4}})/(\d{{1,9}})", re.ASCII)


class Decision(NamedTuple):
    word: str
    """yes, review or no."""
    by: str = "model"


class Written(NamedTuple):
    decisions: dict[str, Decision]
    """By tag."""
    digest: str
    name: str
    """A checksum of the file's name, which shows a cell that has got into another picture's row."""
    version: int | None
    """How many answers the history had for the picture; None if that is not known."""

    def __str__(self) -> str:
        items = (f"{word}:{by}:{_quoted(tag)}" for tag, (word, by) in self.decisions.items())
        return f"{'+'.join(items) or 'none'}/{self.digest}/{self.name}/{self.version}"

    @classmethod
    def parse(cls, cell: str) -> Self | None:
        if not (parts := _CELL.fullmatch(cell)):
            return None
        items = (item.split(":") for item in parts[1].split("+") if item != "none")
        decisions = {unquote(tag): Decision(word, by) for word, by, tag in items}
        return cls(decisions, parts[2], parts[3], int(parts[4]))


def name_checksum(path: str) -> str:
    """Return one that stays the same if the folders are edited, or the encoding is garbled."""
    name = ascii_part(path.replace("\\", "/").rpartition("/")[2])
    return f"{zlib.crc32(name.encode()) & 0xFFFF:04x}"


@lru_cache(maxsize=4096)
def _quoted(tag: str) -> str:
    return quote(tag, safe="", errors="backslashreplace")

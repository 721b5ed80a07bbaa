"""What a spreadsheet makes of a name in a CSV file, and how to keep it from doing so."""

import math
import re

_FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_VALUE = re.compile(
    rf"(?=.*\d)([\d\s.,:/%$€£()+-]|(?<=\d)e|{_MONTH}|[ap]m?$)+|true|false|#[a-z/0]+[!?]?",
    re.IGNORECASE,
)
_KEPT_AS_IT_IS = re.compile(r"0|[1-9]\d{0,10}")


def as_text(name: str) -> str:
    """Keep a spreadsheet from running a name as a formula, or reading it as a number or date."""
    return "'" + name if name.startswith(_FORMULA) or _is_value(name) else name


def from_text(cell: str) -> str:
    """Reverse `as_text`, and Excel's own ="007"."""
    if cell.startswith('="') and cell.endswith('"'):
        return cell[2:-1]
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell


def is_converted(cell: str, name: str) -> bool:
    """Tell whether opening and saving a file could have turned `name` into `cell`."""
    if cell.casefold() == name.casefold() or cell == f"'{name}":
        return True
    if name.startswith(_FORMULA) and cell.startswith(("#", "Err:")):
        return True
    if _is_value(name) or name.isdecimal():
        try:
            return math.isclose(float(cell.replace(",", ".")), float(name), rel_tol=1e-5)
        except ValueError:
            return _is_value(name) and (_is_value(cell) or cell.isdecimal() or name.isalpha())
    if name.isascii() or ascii_part(cell) != ascii_part(name):
        return False
    # Letters were lost, or each byte of UTF-8 became a letter, perhaps more than once.
    return "?" in cell or "\ufffd" in cell or len(cell) >= len(name.encode())


def ascii_part(text: str) -> str:
    """Return the letters and digits that survive a wrong encoding."""
    return re.sub(r"[^a-z0-9]", "", text.encode("ascii", "ignore").decode().lower())


def _is_value(name: str) -> bool:
    return len(name) < 40 and bool(_VALUE.fullmatch(name)) and not _KEPT_AS_IT_IS.fullmatch(name)

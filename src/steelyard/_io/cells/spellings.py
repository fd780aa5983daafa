"""What several spellings of one name, class, category or missing value have in common."""

from __future__ import annotations

import datetime as dt
import re
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # The samplers match labels too, and must not load polars.
    import polars as pl

_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
AMONG_WORDS = (
    "?",
    "N/A",
    "n/a",
    "NULL",
    "null",
    "NaN",
    "nan",
    "\\N",
    "<NA>",
    *_SPREADSHEET_ERRORS,
)

# In lower case. These mean missing in a column of numbers, dates or truth values.
PLACEHOLDERS = frozenset(word.lower() for word in AMONG_WORDS) | {
    *("", "na", "n.a.", "none", "nil", "nat", "-nan", "missing", "#nv", "(null)", "(blank)"),
    *("-", "--", "---", "–", "—", ".", ".."),
}
_PLACEHOLDER = "(?i)^(?:{})$".format("|".join(map(re.escape, sorted(PLACEHOLDERS))))
_ISO_TIME = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-](0\d|1[0-4])(:?[0-5]\d)?)?)?", re.ASCII
)
_RUN_OF_MARKS = re.compile(r"((?:[^\w\0-\x7f]|[\uff9e\uff9f]){32})")
_CLOCK = re.compile(r"(\d{1,2}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?", re.IGNORECASE)


def iso_time(text: str) -> dt.datetime | None:
    """Return what `read_times` finds in one cell if that is plain ISO 8601, and otherwise None."""
    try:
        return dt.datetime.fromisoformat(text) if _ISO_TIME.fullmatch(text) else None
    except ValueError:
        return None


def seconds_of(text: str) -> float | None:
    """Return the seconds since midnight of a time of day, such as 2:35 PM, and otherwise None."""
    if (found := _CLOCK.fullmatch(text)) is None:
        return None
    hour, half = int(found[1]), (found[4] or "").lower()
    if hour > (12 if half else 24):
        return None
    if half:
        hour = hour % 12 + (12 if half == "pm" else 0)
    return 3600 * hour + 60 * int(found[2]) + float(found[3] or 0)


def normalised(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Normalise Unicode in linear time. Python sorts a run of accents in quadratic time."""
    if len(text) < 100 or text.isascii():
        return unicodedata.normalize(form, text)
    return "".join(unicodedata.normalize(form, piece) for piece in _RUN_OF_MARKS.split(text))


def fold(text: str) -> str:
    """Normalise the differences of case, width and spacing that people do not mean."""
    return " ".join(normalised("NFKC", text).casefold().split())


def name_key(name: str) -> str:
    return re.sub(r"[ _-]", "", fold(name))


def label_key(label: str) -> str:
    """Normalise a label, so that all spellings of one class give the same key."""
    key = fold(label).replace("’", "'")
    return key.removesuffix(".") if key[-2:-1].isalpha() else key


def match_label(spelling: str, classes: list[str]) -> str | None:
    if spelling in classes:
        return spelling
    for key in (label_key, _as_number):
        wanted = key(spelling)
        matches = [name for name in classes if wanted is not None and key(name) == wanted]
        if len(matches) == 1:
            return matches[0]
    return None


def _as_number(label: str) -> float | None:
    try:
        return float({"true": "1", "false": "0"}.get(fold(label), label).replace(",", "."))
    except ValueError:
        return None


def is_unicode(text: str) -> bool:
    """Say whether text is valid Unicode. JSON can spell half of a surrogate pair."""
    return text.isascii() or not any("\ud800" <= character <= "\udfff" for character in text)


def placeholders_in(cells: pl.Series) -> list[str]:
    """Return the spellings among `cells` that would mean missing among numbers."""
    return cells.filter(cells.str.contains(_PLACEHOLDER)).unique(maintain_order=True).to_list()


def missing_words(placeholders: Sequence[str], words: Sequence[str]) -> tuple[str, ...]:
    """Return the `placeholders` that mean missing in a column of text with these `words`."""
    codes = [w for w in words if re.fullmatch(r"(?!YES$|TRUE$|FALSE$)[A-Z]{2,5}", w)]
    # Among codes such as DE or EMEA, NA is Namibia or North America.
    trusted = AMONG_WORDS if len(codes) > len(words) / 3 else (*AMONG_WORDS, "NA")
    return tuple(sorted(word for word in placeholders if word in trusted))


def without(cells: pl.Series, spellings: list[str]) -> pl.Series:
    found = cells == spellings[0] if len(spellings) == 1 else cells.is_in(spellings)
    return cells.set(found.fill_null(False), None) if found.any() else cells

"""What several spellings of one name, class or category have in common."""

from __future__ import annotations

import re
import unicodedata


def fold(text: str) -> str:
    """`text` without the differences of case, width and spacing that people do not mean."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_key(name: str) -> str:
    return re.sub(r"[ _-]", "", fold(name))


def label_key(label: str) -> str:
    """What two spellings of one class have in common."""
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
    """JSON can spell half of a surrogate pair."""
    return text.isascii() or not any("\ud800" <= character <= "\udfff" for character in text)

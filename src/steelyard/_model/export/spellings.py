"""The accepted spellings of each category, as lists and regular expressions for an export.

The contract itself says what each spelling means, so nothing here can give it another meaning.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from steelyard._core.tables import Column
from steelyard._core.tables.objects import object_array
from steelyard._features.categories import CategoryContract
from steelyard._features.contract import CellSource
from steelyard._features.encoders import MISSING_CODE, category_codes
from steelyard._io.cells.parsing import TRUTH_WORDS
from steelyard._io.cells.spellings import AMONG_WORDS

UNKNOWN_CODE = -2
MAX_PATTERNS, MAX_PATTERN_LENGTH = 2000, 100  # Categories of a column, and characters of each.

# What `str.split` takes for white space, in RE2's syntax.
SPACE = r"[\pZ\x09-\x0d\x1c-\x1f\x85]"
_MISSING_WORDS = ("", "NA", *AMONG_WORDS)
_PLAIN_NUMERAL = re.compile(r"(-?)([0-9]+)(?:\.([0-9]+))?")


def codes_of(contract: CategoryContract, texts: Sequence[str], missing: Sequence[str]) -> list[int]:
    places = np.arange(len(texts), dtype=np.int32)
    column = Column("category", places, places < 0, object_array(list(texts)))
    codes = category_codes(contract.read(column, CellSource("", tuple(missing))).column)
    return np.where(codes < len(contract.levels), codes, UNKNOWN_CODE).tolist()


def missing_spelling(contract: CategoryContract, missing: Sequence[str]) -> str:
    """Return how to write a missing value: "", unless a format 1 model took that for a category."""
    return _MISSING_WORDS[codes_of(contract, _MISSING_WORDS, missing).index(MISSING_CODE)]


def _words(contract: CategoryContract, missing: Sequence[str]) -> list[str]:
    """List the missing markers, truth words and categories, the commoner categories first."""
    return [*_MISSING_WORDS, *missing, *TRUTH_WORDS, *contract.levels]


def _meaningful(
    contract: CategoryContract, texts: Iterable[str], missing: Sequence[str]
) -> dict[str, int]:
    distinct = list(dict.fromkeys(texts))
    pairs = zip(distinct, codes_of(contract, distinct, missing), strict=True)
    return {text: code for text, code in pairs if code != UNKNOWN_CODE}


def listed_spellings(contract: CategoryContract, missing: Sequence[str]) -> dict[str, int]:
    """Map spellings to codes: as in training, in lower, upper and title case, or as 7 and 7.0."""
    forms = []
    for word in _words(contract, missing):
        forms += [word, word.lower(), word.upper(), word.title()]
        if _PLAIN_NUMERAL.fullmatch(key := contract.key(word)):
            forms += [key, f"{key}.0"]
    return _meaningful(contract, forms, missing)


def spelling_patterns(contract: CategoryContract, missing: Sequence[str]) -> list[dict[str, int]]:
    """The code of each RE2 pattern, for text without the space around it.

    Within one dict, no text matches patterns of two codes. An earlier dict overrules a later one.
    """
    words = _words(contract, missing)
    words = words[: len(words) - len(contract.levels) + MAX_PATTERNS]
    short = (word.strip() for word in words if len(word) <= MAX_PATTERN_LENGTH)
    exact, loose = dict[str, int](), dict[str, int]()
    for word, code in _meaningful(contract, short, missing).items():
        if contract.codes_by_key.get(contract.key(word), code) != code:
            exact[_literal(word)] = code  # Version 1 kept "Web" and "web" apart.
        else:
            loose |= dict.fromkeys(_patterns(word, contract), code)
    return [tier for tier in (exact, loose) if tier]


def _patterns(word: str, contract: CategoryContract) -> list[str]:
    key = contract.key(word)
    if numeral := _PLAIN_NUMERAL.fullmatch(key):
        sign, whole, fraction = numeral.groups("")
        truths = [_caseless(text) for text in ("true", "false") if contract.key(text) == key]
        return [_literal(word), *truths, *_numeral_patterns(sign, whole, fraction, contract)]
    if contract.holds_ids and contract.keeps_case_of(word):
        return [_literal(word)]
    if contract.keeps_case and len(key) == 1:
        stopped = [rf"(?i:{_literal(key)}\.)"] if contract.key(f"{key}.") == key else []
        return [_literal(key), *stopped]
    stem = word.removesuffix(".") if word[-2:-1].isalpha() else word
    accented = [] if stem.isascii() else [unicodedata.normalize(f, stem) for f in ("NFC", "NFD")]
    return [_caseless(form) for form in (key, *accented) if contract.key(form) == key]


def _caseless(text: str) -> str:
    words = (re.sub(r"\\x27|’", "['’]", _literal(word)) for word in text.split())
    stop = r"\.?" if text[-1:].isalpha() else ""
    return f"(?i:{f'{SPACE}+'.join(words)}{stop})"


def _numeral_patterns(
    sign: str, whole: str, fraction: str, contract: CategoryContract
) -> list[str]:
    key = f"{sign}{whole}.{fraction}".removesuffix(".")
    probes = {text: _literal(text) for text in (key, f"{key}.0", f"{sign}{int(whole):,}")}
    found = [pattern for text, pattern in probes.items() if contract.key(text) == key]
    # Each end of a numeral, with its pattern. Three digits after the mark may be no fraction.
    ends = {f".{fraction}{'0' * n}": f"[.,]{fraction}{'0' * n}" for n in range(4)}
    ends |= {f".{fraction}0000": f"[.,]{fraction}0000+", "": ""}
    fitting = [ends[end] for end in ends if contract.key(f"{sign}+0{whole}{end}") == key]
    return [*found, rf"{sign}\+?0*{whole}(?:{'|'.join(fitting)})"] if fitting else found


def _literal(text: str) -> str:
    return "".join(c if c.isalnum() or not c.isascii() else rf"\x{ord(c):02x}" for c in text)

"""Recognises personal identifiers: e-mail addresses, and phone, card and bank numbers."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from steelyard._core.tables import Column
from steelyard._core.words import name_words

_SURVEYED = 300  # Distinct values.
_MOST, _SOME = 0.8, 0.1
_FEWEST_BY_CHECKSUM = 4  # One number in ten passes Luhn's check by chance.
_LONGEST = 120
_EMAIL = re.compile(r"[^\s@]@[\w-]{1,63}\.[^\W\d_]|[^\s@]@[\w-]{1,63}(?:\.[\w-]{1,63}){2}")
_MARKS = re.compile(r"[\s()./-]")
_PHONE = re.compile(r"\+[1-9][0-9]{0,2}[0-9 ()-]{7,18}|\([0-9]{3}\) ?[0-9]{3}-[0-9]{4}")
_IBAN = re.compile(r"[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}")
# Seven digits or more, however they are spaced, as in every phone, card and bank number.
_LIST_OF_CODES = re.compile(r"[1-9]\d{0,2}(?: [1-9]\d{0,2})+")
_LONG_NUMBER = re.compile(r"\d(?:[\s()./*•‐-―-]{0,3}[\d*•]){6,}")
_DIGIT = re.compile(r"\d")
_NAMED_NUMBER = re.compile(r"\+?[A-Z]{0,6}[0-9*X]{6,}[A-Z0-9]{0,12}")
_QUALIFIERS = "number|num|nbr|nr|no|nummer|code|home|work|primary|secondary|from|to|in|out|raw"
_SUM_OF_MONEY = re.compile(r"amount|balance|total|limit|spen[dt]|\b(?:in|on|per) ")
_NAMES = {
    kind: re.compile(rf"(?:(?:^| )(?:{words})|{endings})s?(?: ?(?:{_QUALIFIERS}))*$")
    for kind, words, endings in (
        (
            "phone numbers",
            "tel|mobile|mob|cell|fax|msisdn|handy|celular|movil|caller|callee|"
            "whatsapp|contact n[a-z]+",
            "phone|telefon[eo]?|teléfono|téléphone|rufnummer|(?:电话|手机)号?码?",
        ),
        ("card numbers", "pan|cc|ccn", "card|karten?|tarjeta|卡号"),
        ("bank numbers", "acct|acc|bban|bank|routing|cuenta|compte", "iban|account|konto|[账帐]号"),
    )
}


def holds_an_address(text: str) -> bool:
    return "@" in text and _EMAIL.search(text) is not None


def with_numbers_masked(text: str) -> str:
    """Turn each digit of a long number into 0. That a text has such a number may still matter."""
    if _LIST_OF_CODES.fullmatch(text):
        return text
    return _LONG_NUMBER.sub(lambda number: _DIGIT.sub("0", number[0]), text)


def without_identifiers(text: str) -> str:
    """Leave out a text's e-mail addresses, and mask what may be phone, card or bank numbers."""
    text = with_numbers_masked(text)
    if "@" not in text:
        return text
    return " ".join(word for word in text.split() if not holds_an_address(word))


def personal_kind(name: object, column: Column) -> str | None:
    """Say which personal identifiers a column holds, such as "phone numbers", if it holds any."""
    texts = _some_values(column)
    return _kind_among(name, texts, _FEWEST_BY_CHECKSUM) if texts else None


def may_be_personal(name: object, cell: str) -> bool:
    """Say whether one cell may be a personal identifier, which a warning must not quote."""
    return _kind_among(name, [cell], 1) is not None


def _kind_among(name: object, texts: list[str], fewest_by_checksum: int) -> str | None:
    def share(test: Callable[[str], object], among: list[str]) -> float:
        return sum(len(text) <= _LONGEST and bool(test(text)) for text in among) / len(among)

    if share(lambda text: holds_an_address(text) and text.count(" ") < 4, texts) >= _SOME:
        return "e-mail addresses"
    # Words such as "unknown" stand in for numbers, and say nothing about the others.
    if not (texts := [text for text in texts if re.search("[0-9]", text)]):
        return None
    if share(_PHONE.fullmatch, texts) >= _MOST:
        return "phone numbers"
    bare = [_MARKS.sub("", text).upper() for text in texts]
    if share(_is_iban, bare) >= _MOST:
        return "bank numbers"
    if len(bare) >= fewest_by_checksum and share(_is_card_number, bare) >= _MOST:
        return "card numbers"
    words = " ".join(name_words(name))
    named = next((kind for kind, pattern in _NAMES.items() if pattern.search(words)), None)
    named = None if _SUM_OF_MONEY.search(words) else named
    is_quantity = re.compile(r"[0-9]{4}-[01][0-9]-[0-3][0-9]|-?[0-9]+\.[0-9]{1,2}").fullmatch
    if named and share(_NAMED_NUMBER.fullmatch, bare) >= _MOST > share(is_quantity, texts):
        return named
    return None


def _some_values(column: Column) -> list[str]:
    """Return distinct values as text, or none if they are times, fractions or small numbers."""
    if column.kind == "category":
        values = np.asarray(column.levels)
    elif column.kind in ("integer", "float"):
        step = max(1, len(column.values) // (10 * _SURVEYED))
        values = column.values[::step][~column.missing[::step]]
        values = values if len(values) > _SURVEYED else column.values[~column.missing]
        values = np.unique(values[(values >= 100) & np.isfinite(values)])
        if values.max(initial=0) < 100_000 or (values % 1).any():
            return []
    else:
        return []
    some = values[:: max(1, len(values) // _SURVEYED)].tolist()
    return [
        str(int(v))
        if isinstance(v, float) and v.is_integer()
        else str(v).strip().removesuffix(".0")
        for v in some
    ]


def _is_card_number(digits: str) -> bool:
    """Apply Luhn's check (ISO/IEC 7812) to a number of a payment card's length."""
    if not re.fullmatch("[0-9]{13,19}", digits):
        return False
    weighted = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(term, 10)) for term in weighted) % 10 == 0


def _is_iban(text: str) -> bool:
    """Apply the check of ISO 13616."""
    if not _IBAN.fullmatch(text):
        return False
    return int("".join(str(int(sign, 36)) for sign in text[4:] + text[:4])) % 97 == 1

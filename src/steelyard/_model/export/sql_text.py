"""The one way in which names, text and numbers enter SQL, as SQLite and DuckDB both read them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from steelyard._core.words import shown
from steelyard.exceptions import ExportError

_TERMS_AT_ONCE = 40  # Both databases limit the depth of an expression.


def identifier(name: str) -> str:
    if not name:
        raise ExportError("SQL has no column or table with an empty name. Give it one.")
    return _quoted(name, '"')


def literal(value: str | bool | int | float) -> str:
    if isinstance(value, str):
        return _quoted(value, "'")
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int):
        return str(value)
    if math.isinf(value):
        return "9e999" if value > 0 else "-9e999"
    # Without an exponent, DuckDB would take it for a DECIMAL.
    digits = repr(float(value))
    return digits if "e" in digits else f"{digits.removesuffix('.0')}e0"


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ExportError(
            f"SQL cannot hold the NUL character in {shown(text)}. Remove it, and fit again."
        )
    return mark + text.replace(mark, 2 * mark) + mark


def is_among(value: str, options: Iterable[str | float]) -> str:
    return f"{value} IN ({', '.join(map(literal, options))})"


def case(branches: Iterable[tuple[str, str]], otherwise: str) -> str:
    whens = "".join(f"\n    WHEN {condition} THEN {result}" for condition, result in branches)
    return f"CASE{whens}\n    ELSE {otherwise} END" if whens else otherwise


def added(terms: Sequence[str], plus: str = " + ") -> str:
    while len(terms) > _TERMS_AT_ONCE:
        starts = range(0, len(terms), _TERMS_AT_ONCE)
        terms = [f"({plus.join(terms[at : at + _TERMS_AT_ONCE])})" for at in starts]
    return plus.join(terms)

"""The one way in which names, text and numbers enter SQL, as every dialect reads them."""

from __future__ import annotations

import math
import re
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing

from steelyard._core.words import shown
from steelyard.exceptions import InvalidParameterError

_TERMS_AT_ONCE = 40  # Databases limit the depth of an expression.
_NAME_PART = r'"(?:[^"]|"")+"|[^."][^.]*'


def identifier(name: str) -> str:
    return _quoted(name, '"')


def table_name(name: str) -> str:
    """Quote each part of `table` or `schema.table`. A part in double quotes may hold dots."""
    found = re.fullmatch(rf"({_NAME_PART})(?:\.({_NAME_PART}))?(?:\.({_NAME_PART}))?", name)
    if found is None:
        raise InvalidParameterError(
            f"The table's name {shown(name)} is not like payments or sales.payments. Put a name "
            "that holds a dot in double quotes."
        )
    return ".".join(p if p[0] == '"' else identifier(p) for p in found.groups() if p)


def literal(value: str | bool | int | float) -> str:
    if isinstance(value, str):
        return _quoted(value, "'")
    if isinstance(value, bool):  # To SQLite, TRUE is a column if the table has one of that name.
        return "(1 = 1)" if value else "(1 = 0)"
    if isinstance(value, int):
        return str(value)
    if math.isinf(value):  # A threshold beyond every score. PostgreSQL refuses a larger number.
        value = math.copysign(1e308, value)
    # Without an exponent, DuckDB would take it for a DECIMAL.
    digits = repr(float(value))
    return digits if "e" in digits else f"{digits.removesuffix('.0')}e0"


def exact_literal(value: float) -> str:
    """Write a number that cells are compared with. SQLite misreads a few short ones by one bit."""
    short = literal(value)
    with closing(sqlite3.connect(":memory:")) as database:
        is_exact = database.execute(f"SELECT {short}").fetchone()[0] == value
    return short if is_exact else f"{value:.17e}"


def _quoted(text: str, mark: str) -> str:
    return mark + text.replace(mark, 2 * mark) + mark


def is_among(value: str, options: Iterable[str | float]) -> str:
    written = (literal(o) if isinstance(o, str) else exact_literal(o) for o in options)
    return f"{value} IN ({', '.join(written)})"


def fails(condition: str) -> str:
    """Test that a condition is false or NULL."""
    return f"NOT coalesce({condition}, 1 = 0)"


def case(branches: Iterable[tuple[str, str]], otherwise: str) -> str:
    whens = "".join(f"\n    WHEN {condition} THEN {result}" for condition, result in branches)
    return f"CASE{whens}\n    ELSE {otherwise} END" if whens else otherwise


def added(terms: Sequence[str], plus: str = " + ") -> str:
    while len(terms) > _TERMS_AT_ONCE:
        starts = range(0, len(terms), _TERMS_AT_ONCE)
        terms = [f"({plus.join(terms[at : at + _TERMS_AT_ONCE])})" for at in starts]
    return plus.join(terms)

"""Dates in a pattern of Java's `SimpleDateFormat`, as ARFF declares them."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, datetime

import polars as pl

_TOKEN = re.compile(r"'((?:[^']|'')*)'|([A-Za-z])\2*|.")
_DIRECTIVES = dict(zip("yMLdDHhmsSaEZXz", "YmmdjHIMSfpazzz", strict=True))
_BY_LENGTH = {"yy": "y", "MMM": "b", "MMMM": "B", "LLL": "b", "LLLL": "B", "EEEE": "A"}


def parse_java_dates(cells: pl.Series, pattern: str) -> pl.Series:
    """A cell that does not fit is null, as all are if the pattern has no year or a rare letter."""
    form, found = _strptime_format(pattern), {}
    for cell in cells.drop_nulls().unique() if re.search("%[yY]", form) else ():
        with suppress(ValueError, re.error):
            text = re.sub(r"(?:UTC|GMT)(?=[-+])", "", cell) if "%z" in form else cell
            moment = datetime.strptime(re.sub("UTC|GMT", "Z", text) if "%z" in form else text, form)
            found[cell] = moment.astimezone(UTC) if moment.tzinfo else moment
    dtype = pl.Datetime("us", "UTC" if "%z" in form else None)
    moments = pl.Series(cells.name, [found.get(cell) for cell in cells], dtype)
    return moments if re.search("%[HIMSz]", form) else moments.cast(pl.Date)


def _strptime_format(pattern: str) -> str:
    def translated(token: re.Match[str]) -> str:
        if token[2]:  # No directive is called !, so nothing fits it.
            return "%" + (_BY_LENGTH.get(token[0]) or _DIRECTIVES.get(token[2], "!"))
        literal = token[0] if token[1] is None else token[1].replace("''", "'") or "'"
        return literal.replace("%", "%%")

    return _TOKEN.sub(translated, pattern)

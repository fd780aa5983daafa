"""Turn the types that only one writer of Parquet knows into ordinary ones."""

from __future__ import annotations

import json
import re
from typing import Any

import polars as pl

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
_MONTHS_IN = {"Y": 12, "A": 12, "Q": 3, "M": 1}
# By today's names and by those before pandas 2.2.
_MICROSECONDS_IN = {
    **dict.fromkeys(("h", "H"), 3_600_000_000),
    **dict.fromkeys(("min", "T"), 60_000_000),
    **dict.fromkeys(("s", "S"), 1_000_000),
    **dict.fromkeys(("ms", "L"), 1_000),
    **dict.fromkeys(("us", "U"), 1),
}


def ordinary(column: pl.Expr, dtype: Any) -> pl.Expr | None:
    """Convert a column of an unusual Arrow type to an ordinary one, or return None if it is one."""
    if not hasattr(dtype, "ext_storage"):
        return None if (plain := _plain(dtype)) == dtype else column.cast(plain)
    stored, name = column.ext.storage(), dtype.ext_name()
    if name == "pandas.period":
        return _start_of_period(stored, json.loads(dtype.ext_metadata())["freq"])
    if name == "pandas.interval":
        closed = json.loads(dtype.ext_metadata())["closed"]
        left, right = (
            "[" if closed in ("left", "both") else "(",
            "]" if closed in ("right", "both") else ")",
        )
        return pl.format(left + "{}, {}" + right, stored.struct[0], stored.struct[1])
    return stored != 0 if name == "arrow.bool8" else stored.cast(_plain(dtype.ext_storage()))


def _plain(dtype: Any) -> Any:
    """Return a type that polars can compute with, which rules out Float16 and zones like +05:30."""
    if isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        return pl.Datetime(dtype.time_unit, "UTC")
    if isinstance(dtype, pl.List):
        return pl.List(_plain(dtype.inner))
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _plain(field.dtype) for field in dtype.fields})
    return pl.Float32 if str(dtype) == "Float16" else dtype


def _start_of_period(ordinal: pl.Expr, frequency: str) -> pl.Expr:
    """Return the start of a pandas period, counted from the one that holds 1 January 1970."""
    unit, _, anchor = re.sub(r"^\d+", "", frequency).partition("-")
    if unit in _MONTHS_IN:  # The anchor is the month that ends the year.
        months = ordinal * _MONTHS_IN[unit] + _MONTHS.index(anchor or "DEC") - 11
        return pl.date(1970 + months // 12, months % 12 + 1, 1)
    if unit == "W":  # The anchor is the day that ends the week.
        return (7 * ordinal + (_WEEKDAYS.index(anchor or "SUN") + 1) % 7 - 10).cast(pl.Date)
    if unit == "B":
        return ((ordinal + 3) // 5 * 7 + (ordinal + 3) % 5 - 3).cast(pl.Date)
    if unit in _MICROSECONDS_IN:
        return (ordinal * _MICROSECONDS_IN[unit]).cast(pl.Datetime("us"))
    if unit in ("ns", "N"):
        return ordinal.cast(pl.Datetime("ns"))
    return ordinal.cast(pl.Date) if unit == "D" else ordinal

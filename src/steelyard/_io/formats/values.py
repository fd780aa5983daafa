"""Make a column from cells that each have a type of their own, as in Excel and JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from datetime import date, datetime, time
from typing import Any

import polars as pl

_AMBIGUOUS_POINT = r"-?[1-9][0-9]{0,2}\.[0-9]{3}$"


def column_of(values: Sequence[Any]) -> pl.Series:
    """A typed column if all values agree, or else their text, to be typed like a CSV column."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
    if kinds == {date}:
        return pl.Series(values, dtype=pl.Date)
    if kinds and kinds <= {date, datetime}:
        moments = [datetime.combine(v, time()) if type(v) is date else v for v in values]
        return pl.Series(moments, dtype=pl.Datetime("us"))
    if kinds and kinds <= {int, float} and all(abs(v) < 2**63 for v in values if type(v) is int):
        return pl.Series(values, dtype=pl.Int64 if kinds == {int} else pl.Float64)
    return pl.Series([text_of(value) for value in values], dtype=pl.String)


def text_of(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False)
    text = str(value)
    # A stored 1.234 must not be taken for a thousand; one more zero rules that out.
    return text + "0" if isinstance(value, float) and re.match(_AMBIGUOUS_POINT, text) else text

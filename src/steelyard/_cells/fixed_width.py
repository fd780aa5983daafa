"""ISO 8601 dates that are all of one length, read by arithmetic on their bytes."""

from __future__ import annotations

import re

import numpy as np
import polars as pl

from steelyard._core.arrays import Indices

_LAYOUT = re.compile(r"0000-00-00([T ]00:00:00(\.0{1,6})?)?")


def fixed_width_dates(cells: pl.Series) -> pl.Series | None:
    """None unless every cell is a valid date or time, laid out like the first."""
    present = cells.drop_nulls()
    layout = re.sub("[0-9]", "0", present[0]) if len(present) else ""
    if not _LAYOUT.fullmatch(layout) or (present.str.len_bytes() != len(layout)).any():
        return None
    text = np.frombuffer(present.str.join("").cast(pl.Binary).item(), np.uint8)
    # A row for each position in the cell. Bytes below the expected one wrap round to large values.
    digits = np.ascontiguousarray(text.reshape(-1, len(layout)).T)
    expected = np.frombuffer(layout.encode(), np.uint8)
    digits = digits - expected[:, None]
    if (digits.max(axis=1) > np.where(expected == ord("0"), 9, 0)).any():
        return None

    def number(start: int, stop: int) -> Indices:
        value = np.zeros(len(present), np.int32)
        for position in range(start, stop):
            value *= 10
            if position < len(layout):
                value += digits[position]
        return value

    year, month, day = number(0, 4), number(5, 7), number(8, 10)
    hour, minute, second = number(11, 13), number(14, 16), number(17, 19)
    if min(year.min(), month.min(), day.min()) < 1 or month.max() > 12:
        return None
    months = (year - 1970) * 12 + month - 1
    earliest = months.min()
    starts = np.arange(earliest, months.max() + 2).astype("M8[M]").astype("M8[D]").astype(np.int64)
    months = (months - earliest).astype(np.intp)
    if (
        (day > np.diff(starts)[months]).any()
        or hour.max() > 23
        or max(minute.max(), second.max()) > 59
    ):
        return None
    seconds = (starts[months] + (day - 1)) * 86_400 + ((hour * 60 + minute) * 60 + second)
    moments = pl.Series(cells.name, seconds * 1_000_000 + number(20, 26)).cast(pl.Datetime("us"))
    if len(present) == len(cells):
        return moments
    return moments.clear(len(cells)).scatter(cells.is_not_null().arg_true(), moments)

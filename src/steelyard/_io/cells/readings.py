"""Reads each cell of text on its own, by the decimal mark or the date order of training."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations

import polars as pl

from steelyard._core.words import shown
from steelyard._io.cells.column_format import LAST_YEAR, first_true
from steelyard._io.cells.dates import date_readings
from steelyard.exceptions import DataError


def choose_readings(
    cells: pl.Series, readings: Mapping[str, pl.Series], learned: str, name: str | int
) -> pl.Series:
    """Return each cell's value by the `learned` convention, or else by the only one that fits it.

    `readings` holds the values by each convention, with null where a cell does not fit. A cell with
    two values is refused if nothing was learned, or if another cell contradicts what was. So other
    cells can cause a refusal, but never another value.
    """
    if len(readings) == 1:
        return next(iter(readings.values()))
    values = pl.select(pl.coalesce(readings.values())).to_series()
    doubt = ""
    if learned:
        departure = first_true(readings[learned].is_null() & values.is_not_null())
        if departure is None:
            return readings[learned]
        doubt = f", since {shown(cells[departure])} is not written as in training"
    for one, other in combinations(readings.values(), 2):
        if (at := first_true(one != other)) is not None:
            example = "2024-01-31" if values.dtype.is_temporal() else "1234.50"
            raise DataError(
                f"Column {name!r} holds {shown(cells[at])}, which cannot be read in just one way: "
                f"it may be {one[at]} or {other[at]}{doubt}.",
                code="ambiguous_value",
                column=str(name),
                remedy=f"Convert the column, or write its values like {example}.",
            )
    return values


def read_times(
    cells: pl.Series, order: str, name: str | int, last_year: int = LAST_YEAR
) -> tuple[pl.Series, pl.Series]:
    """Return text as times, and which of them had a zone. Those are converted to UTC."""
    readings, zoned = date_readings(cells, order, last_year)
    moments = choose_readings(cells, readings, order if order in readings else "", name)
    if (at := first_true(moments.is_null() & cells.is_not_null())) is not None:
        raise DataError(
            f"Column {name!r} should hold dates, but values such as {shown(cells[at])} cannot be "
            "read as dates in just one way.",
            code="unreadable_dates",
            column=str(name),
            remedy="Convert it to dates, or write them like 2024-01-31.",
        )
    return moments, zoned

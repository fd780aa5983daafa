"""Columns of Python objects: finds what they hold, and makes more of the same."""

from __future__ import annotations

import datetime as dt
from collections.abc import Hashable
from dataclasses import replace
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from steelyard._core.arrays import Array
from steelyard._core.labels import is_missing
from steelyard._core.tables.columns import Column


def object_array(cells: list[Any]) -> Array:
    """One cell per item, even where the items are sequences."""
    return np.fromiter(cells, object, len(cells))


def column_of_objects(cells: Array) -> Column:
    listed = cells.tolist()
    types = set(map(type, listed))
    if types == {str}:
        return _categories(listed, np.zeros(len(listed), dtype=bool))
    missing = np.array([isinstance(cell, Hashable) and is_missing(cell) for cell in listed], bool)
    present = cells[~missing]
    dtype = _dtype_for(set(map(type, present)))
    if dtype is None or (dtype == "float64" and has_long_integers(present)):
        return _categories(listed, missing)
    values = np.zeros(len(cells), dtype)
    zones = set[str]()
    if values.dtype.kind == "M":
        zones = {str(cell.tzinfo) for cell in present if getattr(cell, "tzinfo", None)}
        if zones and not all(cell.tzinfo for cell in present):  # No one type holds both kinds.
            return _categories(listed, missing)
        present = object_array([_in_utc(cell) for cell in present])
    try:
        values[~missing] = present
    except OverflowError:  # Integers beyond 64 bits are identifiers.
        return _categories(listed, missing)
    zone = min(zones) if len(zones) == 1 else ""
    return replace(Column.of_array(values, missing), zoned=bool(zones), zone=zone)


def has_long_integers(cells: Array) -> bool:
    """Say whether some objects are integers that would lose digits as floats."""
    whole = (
        cell
        for cell in cells.flat
        if type(cell) in (int, np.int64)
        or (type(cell) is Decimal and cell.as_tuple().exponent == 0)
    )
    return any(abs(cell) > 2**53 for cell in whole)


def objects_like(values: Array, models: Array) -> Array:
    """`values` as Python objects, each of the type, precision and time zone of its model."""
    return object_array(list(map(_like, values.tolist(), models.tolist())))


def _dtype_for(types: set[type]) -> str | None:
    def all_are(*kinds: type) -> bool:
        return all(issubclass(kind, kinds) for kind in types)

    if not types:
        return "float64"
    if all_are(bool, np.bool_):
        return "bool"
    if all_are(dt.timedelta):
        return "timedelta64[us]"
    if all_are(Integral):
        return "int64"
    if all_are(Real, Decimal):
        return "float64"
    if all_are(dt.datetime):
        return "datetime64[us]"
    return "datetime64[D]" if types == {dt.date} else None


def _in_utc(moment: dt.date) -> dt.date:
    if isinstance(moment, dt.datetime) and moment.tzinfo:
        return moment.astimezone(dt.UTC).replace(tzinfo=None)
    return moment


def _like(value: Any, model: Any) -> Any:
    if isinstance(model, Decimal):
        return Decimal(f"{value:.{max(0, -int(model.as_tuple().exponent))}f}")
    if isinstance(model, dt.datetime) and model.tzinfo:
        return value.replace(tzinfo=dt.UTC).astimezone(model.tzinfo)
    return value


def _categories(cells: list[Any], missing: Array) -> Column:
    code_of: dict[Any, int] = {}
    keys = (cell if isinstance(cell, Hashable) else repr(cell) for cell in cells)
    codes = np.fromiter((code_of.setdefault(key, len(code_of)) for key in keys), np.intp)
    return Column.of_codes(np.where(missing, -1, codes), object_array(list(code_of)))

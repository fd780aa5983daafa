"""Gives a user's fitted estimator its columns, in the kind of table that it was fitted on."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from steelyard._core import sparse
from steelyard._core.arrays import Array
from steelyard._core.tables import Column, Table
from steelyard._core.tables.dispatch import is_a


def template_of(table: Table, places: list[int], *, named: bool) -> Any:
    """Return these columns without any row: as a frame if they are `named`, or else as a matrix."""
    native = table.native
    if sparse.issparse(native):
        return native.tocsr()[:0, places]
    if not named or table.names is None:
        return np.empty((0, len(places)))
    if is_a(native, "pandas", "DataFrame"):
        return native.iloc[:0, places].copy()
    return pl.DataFrame(native[:0])[:, places].clear()


def rows_like(template: Any, table: Table, places: list[int]) -> Any:
    """Return the table's columns at `places`, with the template's container, names and types."""
    native = table.native
    if sparse.issparse(native):
        matrix = native.tocsr()[:, places]
        return matrix if sparse.issparse(template) else matrix.toarray()
    if is_a(template, "pandas", "DataFrame"):
        return _pandas_like(template, table, places)
    if isinstance(template, pl.DataFrame):
        pairs = zip(places, template.iter_columns(), strict=True)
        return pl.DataFrame([_polars_like(like, table, place) for place, like in pairs])
    if isinstance(native, np.ndarray) and native.dtype != object:
        matrix = native[:, places]
    else:
        matrix = np.column_stack([_values(table.column(place)) for place in places])
    # XGBoost takes what a sparse matrix leaves out for missing, and not for 0.
    return type(template)(matrix) if sparse.issparse(template) else matrix


def _values(column: Column) -> Array:
    """Return a column's values, with NaN for any missing one that is not a time."""
    if column.missing.all():
        return np.full(len(column.values), np.nan)
    if column.kind == "category":
        return np.where(column.missing, np.nan, column.cells())
    is_plain = column.kind == "time" or not column.missing.any()
    return column.values if is_plain else np.where(column.missing, np.nan, column.values)


def _pandas_like(template: Any, table: Table, places: list[int]) -> Any:
    import pandas as pd

    columns = {}
    for place, (name, dtype) in zip(places, template.dtypes.items(), strict=True):
        if is_a(table.native, "pandas", "DataFrame"):
            own = table.native.iloc[:, place].reset_index(drop=True)
        else:
            own = pd.Series(_values(table.column(place)))
        if isinstance(dtype, pd.CategoricalDtype):  # Trees go by the codes of the categories.
            own = pd.Series(
                pd.Categorical.from_codes(dtype.categories.get_indexer(own), dtype=dtype)
            )
        elif isinstance(dtype, pd.DatetimeTZDtype):
            own = pd.to_datetime(own, utc=True).astype(dtype)
        elif dtype.kind not in "iub":  # A cast to these would cut fractions off.
            own = own.astype(dtype)
        elif own.dtype.kind not in "iubf":
            own = pd.to_numeric(own)
        columns[name] = own
    return pd.DataFrame(columns)


def _polars_like(like: pl.Series, table: Table, place: int) -> pl.Series:
    if isinstance(table.native, pl.DataFrame):
        own = table.native[:, place]
    elif (column := table.column(place)).kind == "time":
        own = pl.Series(column.values)
    else:
        own = pl.Series(column.cells().tolist(), strict=False)
    if own.dtype == pl.String and like.dtype.is_temporal():
        own = own.str.to_datetime()
    keeps = like.dtype.is_integer() and own.dtype.is_numeric()
    return (own if keeps else own.cast(like.dtype, strict=like.dtype != pl.Enum)).alias(like.name)

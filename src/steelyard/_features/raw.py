"""Reads a user's raw table into typed columns, once, before any split."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from steelyard._core import sparse
from steelyard._core.tables import Column, Table, TypedTable, as_table
from steelyard.exceptions import DataError

_MAX_DENSE_CELLS = 200_000_000
_MAX_DENSE_COLUMNS = 2_000


def read_features(X: Any) -> Table:
    """Read `X` into typed columns, with infinities as missing. A wide sparse `X` stays sparse."""
    table = as_table(X)
    if sparse.issparse(table.native):
        if table.n_columns > _MAX_DENSE_COLUMNS or _cells(table) > _MAX_DENSE_CELLS:
            return table
        table = dense_table(table)
    return TypedTable([finite(table.column(j)) for j in range(table.n_columns)], table.names)


def finite(column: Column) -> Column:
    if column.kind != "float" or not np.isinf(column.values).any():
        return column
    infinite = np.isinf(column.values)
    return replace(
        column, values=np.where(infinite, np.nan, column.values), missing=column.missing | infinite
    )


def dense_table(X: Any) -> Table:
    table = as_table(X)
    if not sparse.issparse(table.native):
        return table
    if _cells(table) > _MAX_DENSE_CELLS:
        raise DataError(
            f"A sparse matrix of {table.n_rows:,} × {table.n_columns:,} is too large to make "
            "dense. Use ThresholdClassifier around a model that takes sparse input."
        )
    return as_table(table.native.toarray())


def _cells(table: Table) -> int:
    return table.n_rows * table.n_columns

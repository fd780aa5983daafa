"""Recognises a container without importing the library that it belongs to."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from steelyard._core import sparse
from steelyard._core.tables.dense import DenseTable, ListTable
from steelyard._core.tables.sparse import SparseTable
from steelyard._core.tables.table import Table
from steelyard.exceptions import DataError


def is_a(value: Any, library: str, *classes: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and any(
        isinstance(value, getattr(module, name, ())) for name in classes
    )


def is_dask(value: Any) -> bool:
    return is_a(value, "dask.array", "Array") or is_a(
        value, "dask.dataframe", "DataFrame", "Series"
    )


def as_table(X: Any) -> Table:
    table = X if isinstance(X, Table) else _table_for(X)
    if table.n_rows == 0:
        raise DataError("X is empty: it has 0 rows. Check that no filter removed them all.")
    if len(table.shape) < 2:
        raise DataError(
            f"X must be 2D, with a row for each sample, but its shape is {table.shape}. Reshape "
            "your data: for a single feature, use X.reshape(-1, 1) or X.to_frame()."
        )
    if table.n_columns == 0:
        raise DataError(
            f"X has 0 feature(s) (shape={table.shape}) while a minimum of 1 is required."
        )
    return table


def _table_for(X: Any) -> Table:
    if is_a(X, "pandas", "DataFrame"):
        from steelyard._core.tables.pandas_frame import PandasTable

        return PandasTable(X)
    if is_a(X, "polars", "DataFrame") or is_a(X, "pyarrow", "Table"):
        from steelyard._core.tables.arrow_frame import ArrowTable

        return ArrowTable(X)
    if is_a(X, "polars", "LazyFrame"):
        raise DataError("X is a LazyFrame, whose rows are not there yet. Pass X.collect().")
    if is_a(X, "pyarrow", "RecordBatch"):
        raise DataError("X is a RecordBatch. Pass pyarrow.Table.from_batches([X]).")
    if isinstance(X, list | tuple):
        return ListTable(X)
    if np.ma.isMaskedArray(X) and X.mask.any():
        X = np.ma.filled(X.astype(object if X.dtype.kind != "f" else X.dtype), np.nan)
    matrix = X if sparse.issparse(X) else np.asarray(X)
    if matrix.ndim == 0:
        raise DataError(f"X must be a table or an array of rows, but is a {type(X).__name__}.")
    if matrix.dtype.kind == "c":
        raise DataError(
            "Complex data not supported. Give the real and imaginary parts a column each."
        )
    return SparseTable(matrix) if sparse.issparse(matrix) else DenseTable(matrix)

"""Recognises a container without importing the library that it belongs to."""

from __future__ import annotations

import sys
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from steelyard._core import sparse
from steelyard._core.tables.dense import DenseTable, ListTable
from steelyard._core.tables.sparse import SparseTable
from steelyard._core.tables.table import Table
from steelyard.exceptions import DataError

# A reader gives its rows only once, so they are kept for as long as it lives.
_USED_UP = WeakKeyDictionary[Any, Any]()


def is_a(value: Any, library: str, *classes: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and any(
        isinstance(value, getattr(module, name, ())) for name in classes
    )


def is_dask(value: Any) -> bool:
    return is_a(value, "dask.array", "Array") or is_a(
        value, "dask.dataframe", "DataFrame", "Series"
    )


def collected(X: Any) -> Any:
    """Read any other table that has Arrow's stream interface, such as a query, as a polars frame.

    Call it once where a table comes in: a query that runs twice may order its rows differently.
    """
    if not hasattr(type(X), "__arrow_c_stream__") or (
        is_a(X, "pandas", "DataFrame", "Series")
        or is_a(X, "polars", "DataFrame", "Series")
        or is_a(X, "pyarrow", "Table", "ChunkedArray")
    ):
        return X
    if not hasattr(X, "__next__"):
        return _read_stream(X)
    if X not in _USED_UP:
        _USED_UP[X] = _read_stream(X)
    return _USED_UP[X]


def _read_stream(X: Any) -> Any:
    import polars as pl

    try:
        return pl.DataFrame(X)
    except pl.exceptions.PolarsError as error:
        raise DataError(
            f"The {type(X).__name__} cannot be read as a table: {str(error).splitlines()[0]}",
            code="unreadable_stream",
            remedy="Pass a stream of rows with named columns.",
        ) from None


def as_table(X: Any) -> Table:
    table = X if isinstance(X, Table) else _table_for(collected(X))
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

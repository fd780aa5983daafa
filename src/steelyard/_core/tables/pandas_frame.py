"""pandas, handled directly: its index, repeated names and extension types have no common form."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from steelyard._core.arrays import Array, Indices, Matrix, dense
from steelyard._core.plan import NewRows
from steelyard._core.tables.columns import KIND_OF_DTYPE, Column, Kind
from steelyard._core.tables.dense import NATIVE_FLOATS, DenseTable
from steelyard._core.tables.objects import column_of_objects, objects_like
from steelyard._core.tables.sparse import SparseTable, as_floats, canonical_csr
from steelyard._core.tables.table import ColumnPlan, Table, rounded_for


class PandasTable(Table):
    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__(frame, frame.shape, list(frame.columns))
        self._dtypes = list(frame.dtypes)
        first, uniform = next(iter(self._dtypes), None), len(set(self._dtypes)) == 1
        self._all_float = uniform and isinstance(first, np.dtype) and first in NATIVE_FLOATS
        self._all_sparse = all(map(_is_sparse_number, self._dtypes))
        self._matrix: Matrix | None = None

    def kinds(self) -> list[Kind]:
        return [
            KIND_OF_DTYPE[dtype.kind] if dtype.kind in "fiub" else self.column(position).kind
            for position, dtype in enumerate(self._dtypes)
        ]

    def numbers(self) -> Matrix | None:
        if self._matrix is None and self._all_float:
            self._matrix = np.ascontiguousarray(self.native.to_numpy())
        elif self._matrix is None and self._all_sparse:
            self._matrix = as_floats(canonical_csr(self.native.sparse.to_coo()))
        return self._matrix

    def take(self, rows: Indices, *, keep_index: bool = True) -> Any:
        return take_pandas(self.native, rows, keep_index)

    def wrap(self, matrix: Matrix) -> Any:
        matrix = np.asarray(dense(matrix))
        if matrix.shape[1:] != self.shape[1:]:
            return pd.DataFrame(matrix)
        columns = zip(self.kinds(), matrix.T, self._dtypes, strict=True)
        return self._frame([pd.Series(rounded_for(k, v)).astype(dtype) for k, v, dtype in columns])

    def _frame(self, columns: list[Any]) -> pd.DataFrame:
        frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
        frame.columns = self.native.columns
        return frame

    def _read_column(self, position: int) -> Column:
        return _column_of(self.native.iloc[:, position])

    def _with_new_rows(self, source: Indices, new_at: Indices, new: NewRows) -> Any:
        if self._all_float:
            out = DenseTable(self.numbers())._with_new_rows(source, new_at, new)  # type: ignore[arg-type]
            return pd.DataFrame(out, columns=self.native.columns, copy=False)
        if self._all_sparse and {dtype.kind for dtype in self._dtypes} == {"f"}:
            out = SparseTable(self.numbers())._with_new_rows(source, new_at, new).tocsc()
            cells = (out[:, [j]].toarray().ravel() for j in range(self.n_columns))
            return self._frame(list(map(pd.array, cells, self._dtypes)))
        plans = enumerate(self._column_plans(source, new_at, new))
        return self._frame([_planned(self.native.iloc[:, j], plan) for j, plan in plans])


def take_pandas(data: Any, rows: Indices, keep_index: bool) -> Any:
    taken = data.take(rows)
    return taken if keep_index else taken.reset_index(drop=True)


def _is_sparse_number(dtype: Any) -> bool:
    sparse_number = isinstance(dtype, pd.SparseDtype) and dtype.kind in "fiub"
    return sparse_number and not pd.isna(dtype.fill_value) and dtype.fill_value == 0


def _holds_objects(dtype: Any) -> bool:
    """Whether cells travel as Python objects, as Arrow's decimals and dates do."""
    if isinstance(dtype, np.dtype | pd.DatetimeTZDtype):
        return dtype.kind == "O"
    return dtype.kind not in "fiub" and not hasattr(getattr(dtype, "pyarrow_dtype", None), "unit")


def _column_of(series: pd.Series) -> Column:
    dtype = series.dtype
    if isinstance(dtype, pd.SparseDtype):
        return _column_of(series.sparse.to_dense())
    if isinstance(dtype, pd.CategoricalDtype | pd.StringDtype):
        codes, levels = pd.factorize(series)
        return Column.of_codes(codes, np.asarray(levels, dtype=object))
    missing = series.isna().to_numpy()
    if _holds_objects(dtype) or dtype.kind not in KIND_OF_DTYPE:
        return column_of_objects(series.to_numpy(dtype=object, na_value=None))
    if isinstance(dtype, np.dtype):
        return Column.of_array(series.to_numpy())
    if dtype.kind in "fiub":
        return Column.of_array(
            series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0)), missing
        )
    unit = getattr(dtype, "pyarrow_dtype", dtype).unit
    if _time_zone(dtype):
        series = series.dt.tz_convert("UTC").dt.tz_localize(None)
    column = Column.of_array(series.astype(f"{dtype.kind}8[{unit}]").to_numpy(), missing)
    return replace(column, zoned=bool(_time_zone(dtype)), zone=str(_time_zone(dtype) or ""))


def _time_zone(dtype: Any) -> Any:
    return getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)


def _planned(series: pd.Series, plan: ColumnPlan) -> pd.Series:
    rows, at, values = plan
    if len(at):
        made = _cells_like(series, values, rows[at])
        rows = rows.copy()
        rows[at] = len(series) + np.arange(len(at))
        series = pd.concat([series, made], ignore_index=True)
    return take_pandas(series, rows, keep_index=False)


def _cells_like(series: pd.Series, values: Array, sources: Indices) -> pd.Series:
    if _holds_objects(series.dtype):
        models = series.to_numpy(dtype=object)[sources]
        return pd.Series(objects_like(values, models), dtype=series.dtype)
    made = pd.Series(values)
    if _time_zone(series.dtype):
        made = made.dt.tz_localize("UTC")
    return made.astype(series.dtype)

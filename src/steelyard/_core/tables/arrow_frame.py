"""polars frames and Arrow tables, through narwhals."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from steelyard._core.arrays import Array, Indices, Matrix, Order, dense
from steelyard._core.plan import NewRows
from steelyard._core.tables.columns import Column
from steelyard._core.tables.objects import column_of_objects, object_array, objects_like
from steelyard._core.tables.table import ColumnPlan, Table, rounded_for


class ArrowTable(Table):
    def __init__(self, native: Any) -> None:
        self._frame = nw.from_native(native, eager_only=True)
        self._names = self._frame.columns
        super().__init__(native, self._frame.shape, self._names)

    def take(self, rows: Indices, *, keep_index: bool = True) -> Any:
        return take_arrow(self.native, rows)

    def floats_at(self, positions: list[int], order: Order) -> Array | None:
        if not (positions and self._frame.implementation.is_polars()):
            return None
        takes_all = positions == list(range(self.n_columns))
        chosen = self.native if takes_all else self.native[:, positions]
        if not all(dtype.is_float() for dtype in chosen.dtypes):
            return None
        floats = chosen.to_numpy(order="c" if order == "C" else "fortran")
        return np.require(floats, np.float64, [order, "W"])

    def wrap(self, matrix: Matrix) -> Any:
        matrix = np.asarray(dense(matrix))
        if matrix.shape[1:] != self.shape[1:]:
            return nw.from_numpy(matrix, backend=self._frame.implementation).to_native()
        columns = zip(self._frame.iter_columns(), self.kinds(), matrix.T, strict=True)
        return self._of([series_like(old, rounded_for(kind, new)) for old, kind, new in columns])

    def _of(self, columns: list[nw.Series[Any]]) -> Any:
        native = {column.name: column.to_native() for column in columns}
        library = self._frame.implementation.to_native_namespace()
        if self._frame.implementation.is_polars():
            return library.DataFrame(native)
        return library.table(native, schema=self.native.schema)

    def _read_column(self, position: int) -> Column:
        return column_of_series(self._frame.get_column(self._names[position]))

    def _with_new_rows(self, source: Indices, new_at: Indices, new: NewRows) -> Any:
        plans = self._column_plans(source, new_at, new)
        return self._of(list(map(_planned, self._frame.iter_columns(), plans)))


def take_arrow(data: Any, rows: Indices) -> Any:
    """Rows of a polars frame or series, or of an Arrow table, batch or array."""
    return data.take(rows) if type(data).__module__.startswith("pyarrow") else data[rows]


def column_of_series(series: nw.Series[Any]) -> Column:
    dtype = series.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        text = series.cast(nw.String)
        levels = text.drop_nulls().unique().sort().to_list()  # Python is slower to sort them.
        codes = np.full(len(text), -1)
        if levels and text.implementation.is_polars():
            library = text.implementation.to_native_namespace()
            places = text.to_native().cast(library.Enum(levels)).to_physical()
            codes = places.cast(library.Int32).fill_null(-1).to_numpy()
        elif levels:
            known = text.drop_nulls().replace_strict(
                levels, range(len(levels)), return_dtype=nw.Int32
            )
            codes[~text.is_null().to_numpy()] = known.to_numpy()
        return Column.of_codes(codes, object_array(levels))
    if dtype in (nw.Date, nw.Datetime, nw.Duration) or dtype.is_float():
        zone = getattr(dtype, "time_zone", None) or ""
        return replace(Column.of_array(series.to_numpy()), zoned=bool(zone), zone=zone)
    if dtype == nw.Boolean or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return Column.of_array(filled.to_numpy(), series.is_null().to_numpy())
    return column_of_objects(object_array(series.to_list()))


def series_like(model: nw.Series[Any], values: Array) -> nw.Series[Any]:
    """`values` in the exact native type of `model`. Times count from UTC."""
    library, native = model.implementation.to_native_namespace(), model.to_native()
    cells = values.tolist() if values.dtype.kind in "OU" else np.ascontiguousarray(values)
    if model.implementation.is_polars():
        made = library.Series(cells).cast(native.dtype)
    else:
        made = library.chunked_array([library.array(cells).cast(native.type)])
    return nw.from_native(made, series_only=True).alias(model.name)


def _planned(series: nw.Series[Any], plan: ColumnPlan) -> nw.Series[Any]:
    rows, at, values = plan
    if len(at):
        if series.dtype == nw.Decimal:
            values = objects_like(values, object_array(series[rows[at]].to_list()))
        rows = rows.copy()
        rows[at] = len(series) + np.arange(len(at))
        series = nw.concat([series.to_frame(), series_like(series, values).to_frame()])[:, 0]
    return series[rows]

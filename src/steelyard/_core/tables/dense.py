"""NumPy arrays and lists of rows. Axes after the first count as one run of columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from steelyard._core.arrays import Array, Indices, Matrix, dense
from steelyard._core.kernels.interpolation import interpolate_matrix, shift_matrix
from steelyard._core.passes import gather
from steelyard._core.plan import NewRows, Plan, new_rows_of
from steelyard._core.tables.columns import KIND_OF_DTYPE, Column, Kind
from steelyard._core.tables.objects import column_of_objects, has_long_integers, objects_like
from steelyard._core.tables.table import Table
from steelyard.exceptions import DataError

NATIVE_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


class DenseTable(Table):
    def __init__(self, array: Array) -> None:
        super().__init__(array, array.shape)
        self._array = array

    @property
    def _flat(self) -> Array:
        return self._array.reshape(self.n_rows, self.n_columns)

    def kinds(self) -> list[Kind]:
        kind = KIND_OF_DTYPE.get(self._array.dtype.kind)
        return super().kinds() if kind is None else [kind] * self.n_columns

    def numbers(self) -> Matrix | None:
        dtype = self._array.dtype
        if dtype in NATIVE_FLOATS:
            return np.ascontiguousarray(self._flat)
        if dtype.kind in "fiub" and dtype.itemsize < 8:
            return self._flat.astype(np.float32 if dtype.itemsize < 4 else np.float64, order="C")
        return None

    def as_float64(self) -> Table:
        if self._array.dtype.kind not in "fiub":
            return self
        floats = self._array.astype(np.float64, copy=False)
        return ListTable(floats.tolist()) if isinstance(self, ListTable) else DenseTable(floats)

    def apply(self, plan: Plan, *, keep_index: bool = False) -> Any:
        array = self._array
        is_plain = type(self.native) is np.ndarray and array.dtype.kind in "fiub"
        if is_plain and array.flags.c_contiguous and new_rows_of(plan) is None:
            return gather(array, plan.source)
        return super().apply(plan, keep_index=keep_index)

    def take(self, rows: Indices, *, keep_index: bool = True) -> Any:
        return (
            self._array.take(rows, axis=0) if self._array.flags.c_contiguous else self._array[rows]
        )

    def wrap(self, matrix: Matrix) -> Any:
        return matrix

    def _read_column(self, position: int) -> Column:
        values = self._flat[:, position]
        if values.dtype.kind in KIND_OF_DTYPE:
            return Column.of_array(values)
        if values.dtype.kind == "O":
            return column_of_objects(values)
        levels, codes = np.unique(values, return_inverse=True)
        return Column.of_codes(codes, levels)

    def _with_new_rows(self, source: Indices, new_at: Indices, new: NewRows) -> Any:
        flat = self._flat
        if flat.dtype in NATIVE_FLOATS:
            make = interpolate_matrix if new.offsets is None else shift_matrix
            out = make(np.ascontiguousarray(flat), source, new_at, new)
            for position, donors in new.donors.items():
                out[new_at, position] = flat[donors, position]
        else:
            out = np.empty((len(source), self.n_columns), flat.dtype)
            for position, (rows, at, values) in enumerate(self._column_plans(source, new_at, new)):
                cells = out[:, position]
                cells[:] = flat[rows, position]
                cells[at] = objects_like(values, cells[at]) if flat.dtype == object else values
        return out.reshape(len(source), *self.shape[1:])


class ListTable(DenseTable):
    def __init__(self, rows: Sequence[Any]) -> None:
        try:
            array = np.asarray(rows)
        except ValueError:
            raise DataError("The rows of X differ in length. Pad them to one length.") from None
        # NumPy turns numbers beside text into text, and rounds long integers beside floats.
        if array.dtype.kind in "US" or (array.dtype == float and (np.abs(array) >= 2**53).any()):
            objects = np.asarray(rows, dtype=object)
            array = objects if array.dtype != float or has_long_integers(objects) else array
        super().__init__(array)
        self._native = rows

    def take(self, rows: Indices, *, keep_index: bool = True) -> Any:
        return [self._copy_of(row) for row in rows.tolist()]

    def wrap(self, matrix: Matrix) -> Any:
        return np.asarray(dense(matrix)).tolist()

    def _copy_of(self, row: int) -> list[Any]:
        cells = self.native[row]
        flat = isinstance(cells, list | tuple) and len(self.shape) == 2
        return list(cells) if flat else self._array[row].tolist()

    def _with_new_rows(self, source: Indices, new_at: Indices, new: NewRows) -> Any:
        rows = self.take(source)
        made = super()._with_new_rows(new.source, np.arange(len(new)), new)
        for at, row in zip(new_at.tolist(), made.tolist(), strict=True):
            rows[at] = row
        return rows

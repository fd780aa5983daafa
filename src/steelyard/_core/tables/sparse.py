"""SciPy's sparse matrices and arrays. CSR and CSC keep their format; the others become CSR."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from steelyard._core import sparse
from steelyard._core.arrays import Indices, Matrix
from steelyard._core.plan import NewRows
from steelyard._core.tables.columns import KIND_OF_DTYPE, Column, Kind
from steelyard._core.tables.dense import NATIVE_FLOATS
from steelyard._core.tables.table import Table


def canonical_csr(matrix: Matrix) -> Matrix:
    rows = sparse.csr_matrix(matrix)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def as_floats(rows: Matrix) -> Matrix:
    return rows if rows.dtype in NATIVE_FLOATS else rows.astype(np.float64)


class SparseTable(Table):
    def __init__(self, matrix: Any) -> None:
        super().__init__(matrix, matrix.shape)

    @cached_property
    def _rows(self) -> Matrix:
        return canonical_csr(self.native)

    @cached_property
    def _by_column(self) -> Matrix:
        return self._rows.tocsc()

    def kinds(self) -> list[Kind]:
        return [KIND_OF_DTYPE[self.native.dtype.kind]] * self.n_columns

    def numbers(self) -> Matrix:
        return as_floats(self._rows)

    def take(self, rows: Indices, *, keep_index: bool = True) -> Any:
        return self.wrap(self._rows[rows])

    def wrap(self, matrix: Matrix) -> Any:
        if self.native.format in ("csr", "csc"):
            return type(self.native)(matrix)
        return (sparse.csr_matrix if sparse.isspmatrix(self.native) else sparse.csr_array)(matrix)

    def _read_column(self, position: int) -> Column:
        return Column.of_array(self._by_column[:, [position]].toarray().ravel())

    def _with_new_rows(self, source: Indices, new_at: Indices, new: NewRows) -> Any:
        order = source.copy()
        order[new_at] = self.n_rows + np.arange(len(new))
        return self.wrap(sparse.vstack([self._rows, self._synthetic(new)], format="csr")[order])

    def _synthetic(self, new: NewRows) -> Matrix:
        numbers, dtype = self.numbers(), self.native.dtype
        start = numbers[new.source]
        if new.offsets is None:
            offsets = (numbers[new.partner] - start).astype(np.float64)
            offsets.data *= np.repeat(new.step, np.diff(offsets.indptr))
            offsets.data[np.isnan(offsets.data)] = 0
        else:
            offsets = sparse.csr_matrix(new.offsets)
        made = start + offsets
        if dtype.kind != "f":
            low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            made.data = np.rint(made.data).clip(low, high)
        made = made.astype(dtype)
        if new.donors:
            made.data[np.isin(made.indices, list(new.donors))] = 0
            made = made + self._donated(new)
        made.eliminate_zeros()
        return made

    def _donated(self, new: NewRows) -> Matrix:
        cells = sparse.hstack(
            [self._by_column[:, [j]].tocsr()[rows] for j, rows in new.donors.items()]
        ).tocoo()
        columns = np.array(list(new.donors))[cells.col]
        return sparse.csr_matrix(
            (cells.data, (cells.row, columns)), shape=(len(new), self.n_columns)
        )

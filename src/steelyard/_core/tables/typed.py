"""A table that has been read once into typed columns, for studies that take its rows many times."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Indices, Matrix
from steelyard._core.plan import NewRows
from steelyard._core.tables.columns import Column
from steelyard._core.tables.table import Table


class TypedTable(Table):
    """It is its own container, so a sampler that is given one returns one."""

    def __init__(self, columns: list[Column], names: list[Any] | None) -> None:
        super().__init__(None, (len(columns[0].values), len(columns)), names)
        self._typed = columns
        self.views = {}

    @property
    def native(self) -> TypedTable:
        """Not stored: a table that refers to itself holds its memory until a collection."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return TypedTable, (self._typed, self.names)

    @classmethod
    def of(cls, table: Table) -> TypedTable:
        return cls([table.column(position) for position in range(table.n_columns)], table.names)

    def take(self, rows: Indices, *, keep_index: bool = True) -> TypedTable:
        return TypedTable([_rows_of(column, rows) for column in self._typed], self.names)

    def wrap(self, matrix: Matrix) -> Any:
        return matrix

    def _read_column(self, position: int) -> Column:
        return self._typed[position]

    def _with_new_rows(self, source: Indices, new_at: Indices, new: NewRows) -> TypedTable:
        columns = []
        for column, (rows, at, values) in zip(
            self._typed, self._column_plans(source, new_at, new), strict=True
        ):
            columns.append(_rows_of(column, rows))
            if len(at):
                columns[-1].values[at] = values
        return TypedTable(columns, self.names)


def _rows_of(column: Column, rows: Indices) -> Column:
    values, missing = np.take(column.values, rows), np.take(column.missing, rows)
    written = None if column.written is None else np.take(column.written, rows)
    return replace(column, values=values, missing=missing, written=written)

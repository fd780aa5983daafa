"""What every kind of container can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from steelyard._core.arrays import Array, Indices, Matrix, Order
from steelyard._core.labels import plain
from steelyard._core.params import did_you_mean
from steelyard._core.plan import NewRows, Plan, new_rows_of
from steelyard._core.tables.columns import Column, Kind
from steelyard.exceptions import DataError


class ColumnPlan(NamedTuple):
    """One output column: the input cells at `rows`, with `values` written over those `at`."""

    rows: Indices
    at: Indices
    values: Array


class Table(ABC):
    """A user's table. Nothing is converted until it is asked for, and nothing is changed."""

    def __init__(self, native: Any, shape: tuple[int, ...], names: list[Any] | None = None) -> None:
        self._native, self.shape, self.names = native, shape, names
        self.n_rows, self.n_columns = shape[0], int(np.prod(shape[1:]))
        self._columns: dict[int, Column] = {}
        # Set to a dict by a table that several samplers will see, so that they share its views.
        self.views: dict[Any, Any] | None = None

    @property
    def native(self) -> Any:
        return self._native

    def column(self, position: int) -> Column:
        if position not in self._columns:
            self._columns[position] = self._read_column(position)
        return self._columns[position]

    def kinds(self) -> list[Kind]:
        return [self.column(position).kind for position in range(self.n_columns)]

    def describe(self, position: int) -> str:
        return f"column {position if self.names is None else self.names[position]!r}"

    def numbers(self) -> Matrix | None:
        """The whole table as floats, if that is quicker than going column by column."""
        return None

    def floats_at(self, positions: list[int], order: Order) -> Array | None:
        """These columns as one float64 matrix, if they hold floats and that is quicker."""
        return None

    def as_float64(self) -> Table:
        """The same table with floats for its numbers, if it is one that has a single type."""
        return self

    def apply(self, plan: Plan, *, keep_index: bool = False) -> Any:
        """The planned rows, in a new container of the same kind, names and types."""
        made = new_rows_of(plan)
        if made is None:
            return self.take(plan.source, keep_index=keep_index)
        return self._with_new_rows(plan.source, *made)

    @abstractmethod
    def take(self, rows: Indices, *, keep_index: bool = True) -> Any:
        """A copy of `rows`, by position."""

    @abstractmethod
    def wrap(self, matrix: Matrix) -> Any:
        """A matrix that other code made from this table, as the same kind of container."""

    @abstractmethod
    def _read_column(self, position: int) -> Column: ...

    @abstractmethod
    def _with_new_rows(self, source: Indices, new_at: Indices, new: NewRows) -> Any: ...

    def _column_plans(self, source: Indices, new_at: Indices, new: NewRows) -> Iterator[ColumnPlan]:
        for position in range(self.n_columns):
            if position in new.donors:
                rows = source.copy()
                rows[new_at] = new.donors[position]
                yield ColumnPlan(rows, new_at[:0], np.empty(0))
            else:
                column = self.column(position)
                present = ~column.missing[new.source]
                yield ColumnPlan(source, new_at[present], column.synthetic(new, position)[present])


def column_positions(table: Table, columns: Any, parameter: str) -> list[int]:
    """Columns given by position, name or mask, as positions in the order given."""
    given = [plain(column) for column in columns]
    if given and all(isinstance(column, bool) for column in given):
        if len(given) != table.n_columns:
            raise DataError(
                f"{parameter} is a mask of {len(given)} values, but X has {table.n_columns} "
                "columns. Give one value for each."
            )
        return np.flatnonzero(given).tolist()
    positions, names = [], table.names or []
    for column in given:
        if isinstance(column, int) and -table.n_columns <= column < table.n_columns:
            positions.append(column % table.n_columns)
        elif column in names:
            positions.append(names.index(column))
        else:
            hint = did_you_mean(column, names) or f" It has {table.n_columns} columns."
            raise DataError(
                f"{parameter} names the column {column!r}, which X does not have.{hint}"
            )
    return list(dict.fromkeys(positions))


def rounded_for(kind: Kind, values: Array) -> Array:
    """Floats that are about to be cast to a whole type, rounded so that none is truncated."""
    whole = kind in ("integer", "boolean") and values.dtype.kind == "f"
    return np.rint(values) if whole else values

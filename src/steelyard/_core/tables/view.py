"""Turns a table into points, under the plain or the mixed-type distance.

Mixed: numbers and dates are standardised. A category or a boolean adds a fixed amount when it
differs. A missing number stands at its column's median, and being missing is one more category.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np

from steelyard._core import sparse
from steelyard._core.arrays import Array, Floats, Mask, Matrix, Order
from steelyard._core.passes import is_within
from steelyard._core.plan import NewRows
from steelyard._core.points import Points
from steelyard._core.tables.columns import Column, Kind
from steelyard._core.tables.table import Table
from steelyard.exceptions import DataError

Metric: TypeAlias = Literal["auto", "euclidean", "mixed"]

_LARGEST = 1e150
_UNIT_BITS = 32


@dataclass(frozen=True)
class View:
    points: Points
    metric: Literal["euclidean", "mixed"]
    number_columns: list[int]  # The table column behind each column of `points.numbers`.
    category_columns: list[int]  # Likewise for the first columns of `points.codes`.
    unit: Floats  # One unit of each number column, in the table's own terms.

    def in_table_units(self, new: NewRows) -> NewRows:
        """Offsets among the points as offsets of the table's columns; categories stay put."""
        if self.metric == "euclidean" and not self.category_columns:
            return new
        n_numbers = len(self.number_columns)
        shape = (n_numbers, n_numbers + len(self.category_columns))
        place = sparse.csr_matrix((self.unit, (range(n_numbers), self.number_columns)), shape)
        offsets: Matrix = new.offsets
        return replace(new, offsets=offsets[:, :n_numbers] @ place)


@dataclass(frozen=True)
class DistanceEncoder:
    """Which columns are numbers and which categories, and how the numbers are standardised.

    It is learnt from a whole table, and then encodes any partition of it.
    """

    metric: Literal["euclidean", "mixed"]
    number_columns: list[int]
    category_columns: list[int]
    bases: Mapping[int, int] = field(default_factory=dict)  # By column: see `base_for`.
    medians: Mapping[int, float] = field(default_factory=dict)  # By position among the numbers.
    origin: Floats | None = None  # None leaves the numbers as they are.
    unit: Floats | None = None

    @classmethod
    def mixed(
        cls, kinds: Sequence[Kind], categorical: Sequence[int] = (), *, is_sparse: bool = False
    ) -> DistanceEncoder:
        """For the mixed-type distance, before the numbers' scale is known."""
        discrete = ("category",) if is_sparse else ("category", "boolean")
        declared = set(categorical)
        others = [j for j in range(len(kinds)) if j not in declared]
        categories = [*categorical, *(j for j in others if kinds[j] in discrete)]
        return cls("mixed", [j for j in others if kinds[j] not in discrete], categories)

    def numbers(self, table: Table, order: Order = "C") -> Matrix:
        """Unscaled, and NaN where missing. They may be the user's own array."""
        numbers = numbers_of(table, self.number_columns, times=self.metric == "mixed", order=order)
        if self.bases:
            numbers = numbers.astype(np.float64)
        for column, base in self.bases.items():
            numbers[:, self.number_columns.index(column)] = table.column(column).floats(base)
        return numbers

    def scaled_to(self, numbers: Floats) -> DistanceEncoder:
        """With the medians and standard deviations of a whole table's `numbers`."""
        medians, origin, unit = {}, np.empty(numbers.shape[1]), np.empty(numbers.shape[1])
        for j in range(numbers.shape[1]):
            values = numbers[:, j].astype(np.float64)
            if (missing := np.isnan(values)).any():
                values[missing] = medians[j] = _median(values, missing)
            origin[j] = values[0]  # So that a constant column becomes exactly 0.
            unit[j] = unit_of((values - origin[j]).std())
        return replace(self, medians=medians, origin=origin, unit=unit)

    def standardise(self, numbers: Floats) -> tuple[Floats, list[Mask]]:
        """The imputed and scaled numbers, and where each imputed column was missing."""
        if self.origin is None or self.unit is None:
            return numbers, []
        numbers = numbers.astype(np.float64, order="C")
        masks = [np.isnan(numbers[:, j]) for j in self.medians]
        for (j, median), missing in zip(self.medians.items(), masks, strict=True):
            numbers[missing, j] = median
        numbers -= self.origin
        numbers /= self.unit
        return numbers, masks

    def view(self, points: Points) -> View:
        unit = np.ones(len(self.number_columns)) if self.unit is None else self.unit
        return View(points, self.metric, self.number_columns, self.category_columns, unit)


def view_of(table: Table, metric: Metric, categorical: Sequence[int] = ()) -> View:
    """`categorical` columns are categories whatever they hold, and come first among the codes."""
    if table.views is None:
        return _make_view(table, metric, categorical)
    key = (metric, tuple(categorical))
    if key not in table.views:
        view = _make_view(table, metric, categorical)
        table.views[key] = replace(view, points=replace(view.points, searches={}))
    return table.views[key]


def _make_view(table: Table, metric: Metric, categorical: Sequence[int]) -> View:
    kinds, declared = table.kinds(), set(categorical)
    others = [j for j in range(table.n_columns) if j not in declared]
    if metric != "mixed":
        plain = all(kinds[j] not in ("category", "time") for j in others)
        if plain or metric == "euclidean":
            numbers = numbers_of(table, others)
            if is_complete(table, numbers, others, refuse=metric == "euclidean"):
                encoder = DistanceEncoder("euclidean", others, list(categorical))
                return encoder.view(Points(numbers, _codes(table, categorical, [])))

    encoder = DistanceEncoder.mixed(kinds, categorical, is_sparse=sparse.issparse(table.numbers()))
    numbers = encoder.numbers(table)
    is_complete(table, numbers, encoder.number_columns, refuse=False)
    if sparse.issparse(numbers):
        numbers, unit, masks = _standardise_sparse(numbers)
        encoder = replace(encoder, unit=unit)
    else:
        encoder = encoder.scaled_to(numbers)
        numbers, masks = encoder.standardise(numbers)
    return encoder.view(Points(numbers, _codes(table, encoder.category_columns, masks)))


def numbers_of(
    table: Table, positions: list[int], *, times: bool = False, order: Order = "C"
) -> Matrix:
    """`order` is the layout in memory, if the columns have to be put together."""
    whole = table.numbers()
    if whole is not None:
        if len(positions) == table.n_columns:
            return whole
        return whole[:, positions] if sparse.issparse(whole) else whole.take(positions, axis=1)
    if (floats := table.floats_at(positions, order)) is not None:
        return floats
    numbers = np.empty((table.n_rows, len(positions)), order=order)
    for j, position in enumerate(positions):
        column = table.column(position)
        if column.kind == "time" and not times:
            raise _needs_mixed(table, position, "holds datetimes or durations")
        is_category = column.kind == "category"
        numbers[:, j] = _numeric_levels(table, position, column) if is_category else column.floats()
    return numbers


def _numeric_levels(table: Table, position: int, column: Column) -> Floats:
    try:
        return column.cells().astype(np.float64)
    except (TypeError, ValueError):
        raise _needs_mixed(table, position, "holds text or categories") from None


def _needs_mixed(table: Table, position: int, problem: str) -> DataError:
    return DataError(
        f"metric='euclidean' needs plain numbers, but {table.describe(position)} {problem}. "
        "Use metric='mixed', which takes categories, dates and missing values."
    )


def is_complete(table: Table, numbers: Matrix, positions: list[int], *, refuse: bool) -> bool:
    """Whether no number is missing. One whose square overflows has no distance, and is refused."""
    is_sparse = sparse.issparse(numbers)
    if is_within(numbers.data if is_sparse else numbers, _LARGEST):
        return True
    cells = numbers.data if is_sparse else numbers.ravel()

    def first_column(flags: Array) -> int:
        cell = flags.argmax()
        return positions[numbers.indices[cell] if is_sparse else cell % len(positions)]

    if (huge := np.abs(cells, dtype=np.float64) >= _LARGEST).any():
        raise DataError(
            f"Distances need finite numbers below {_LARGEST:g}, but "
            f"{table.describe(first_column(huge))} holds {cells[huge.argmax()]:g}. Replace it with "
            "a smaller number, or with NaN for a missing value."
        )
    if refuse:
        raise _needs_mixed(table, first_column(np.isnan(cells)), "has missing values (NaN)")
    return False


def _codes(table: Table, positions: Sequence[int], masks: list[Array]) -> Array:
    columns = [table.column(position).as_category().values for position in positions] + masks
    codes = np.empty((table.n_rows, len(columns)), np.int32)
    for j, column in enumerate(columns):
        codes[:, j] = column
    return codes


def _median(values: Floats, missing: Array) -> float:
    return 0.0 if missing.all() else float(np.median(values[~missing]))


def unit_of(deviation: float) -> float:
    """A standard deviation without its last digits, which depend on the order of summing.

    They would decide between equal distances, and a partitioned table is summed in another order.
    """
    fraction, exponent = math.frexp(deviation)
    return math.ldexp(round(fraction * 2**_UNIT_BITS), exponent - _UNIT_BITS) or 1.0


def _standardise_sparse(numbers: Matrix) -> tuple[Matrix, Floats, list[Array]]:
    """Scale without centring, which distances do not need."""
    columns, masks = sparse.csc_matrix(numbers, dtype=np.float64), []
    owner = np.repeat(np.arange(columns.shape[1]), np.diff(columns.indptr))
    for j in np.unique(owner[np.isnan(columns.data)]):
        values = columns[:, [j]].toarray().ravel()
        masks.append(np.isnan(values))
        cells = columns.data[columns.indptr[j] : columns.indptr[j + 1]]
        cells[np.isnan(cells)] = _median(values, masks[-1])
    n_rows, n_columns = columns.shape
    mean = np.bincount(owner, columns.data, n_columns) / n_rows
    squares = np.bincount(owner, (columns.data - mean[owner]) ** 2, n_columns)
    unit = np.sqrt((squares + (n_rows - np.diff(columns.indptr)) * mean**2) / n_rows)
    unit[unit <= 1e-12 * np.abs(mean)] = 1.0
    columns.data /= unit[owner]
    return columns.tocsr(), unit, masks

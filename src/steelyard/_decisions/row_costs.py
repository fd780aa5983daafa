"""Costs that differ from row to row."""

from __future__ import annotations

import reprlib
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats
from steelyard._params import did_you_mean, real
from steelyard._stats.inputs import floats_or_nan
from steelyard._tables import as_table
from steelyard.exceptions import DataError, InvalidParameterError

Cost = float | str | tuple[float, ...]


def checked_cost(name: str, cost: Any) -> Cost:
    """A number above 0, a column's name, or a number for each row."""
    if isinstance(cost, str):
        return cost
    if not hasattr(cost, "__len__"):
        real(0, open_low=True).check(name, cost, "Costs")
        return cost
    values = floats_or_nan(cost)
    if values.ndim != 1 or not (np.isfinite(values) & (values >= 0)).all():
        raise InvalidParameterError(
            f"The {name!r} parameter of Costs must be a number, a column's name, or a number of 0 "
            f"or more for each row, but is {reprlib.repr(cost)}."
        )
    return tuple(values.tolist())


def cost_per_row(cost: Cost, X: Any, n_rows: int) -> Floats:
    if isinstance(cost, str):
        return _from_column(cost, X)
    if isinstance(cost, tuple) and len(cost) != n_rows:
        raise DataError(
            f"Costs has {len(cost):,} costs, but there are {n_rows:,} rows to decide. Give these "
            "rows' costs through with_goal(Costs(...)), or name a column of X instead."
        )
    return np.broadcast_to(np.asarray(cost, dtype=np.float64), n_rows)


def _from_column(name: str, X: Any) -> Floats:
    table = as_table(X)
    if name not in (names := table.names or []):
        raise DataError(
            f"The costs are in column {name!r}, which the table does not have."
            + (did_you_mean(name, names) or " Add it, or give the costs as numbers.")
        )
    column = table.column(names.index(name))
    if column.kind in ("category", "time"):
        raise DataError(f"Column {name!r} holds costs, so it must hold numbers. Convert it.")
    values = column.floats()
    if (unfit := ~(np.isfinite(values) & (values >= 0))).any():
        raise DataError(
            f"Column {name!r} holds costs, but is missing or negative in {unfit.sum():,} of "
            f"{len(values):,} rows. Give every row a cost of 0 or more."
        )
    return values

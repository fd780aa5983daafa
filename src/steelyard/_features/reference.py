"""The reference row, which has every input's usual value. It is no training row.

Its values are as `in_seconds` gives them: a category is its code, and None or NaN is missing.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from steelyard._core.arrays import Array, Floats, Mask
from steelyard._core.tables import Column
from steelyard._evaluation.periods import DAY
from steelyard._evaluation.validation.row_values import in_seconds
from steelyard._features.bands import roundest
from steelyard._features.contract import MIN_COUNT
from steelyard._features.fields import Field
from steelyard._features.table_encoding import Encoder
from steelyard._features.target_encoder import TargetEncoder

if TYPE_CHECKING:
    from steelyard._evaluation.validation.problem import Problem

LONGEST = 9e12  # In seconds: what a time in microseconds can hold.
_MAX_SORTED_ROWS = 20_000
_MIDDLE = (0.48, 0.52)
_PRIOR_ROWS = 10.0


def learn_reference(problem: Problem, encoder: Encoder) -> tuple[float | None, ...]:
    coded = {f.columns for f in encoder.features if isinstance(f, TargetEncoder)}
    weights = problem.weights_of()
    weights = np.ones(problem.n_rows) if weights is None else weights / weights.mean()
    rare = problem.labels.codes != problem.totals().argmax()
    reference = np.full(len(problem.fields), np.nan)
    for j, field in enumerate(problem.fields):
        values = in_seconds(problem.table.column(j))
        present = ~np.isnan(values)
        if weights @ present < weights.sum() / 2 or field.role == "text":
            continue
        if field.kind == "text":
            present &= values < len(field.levels)
        if field.kind == "text" or (j,) in coded:
            reference[j] = _usual_category(values[present], weights[present], rare[present])
        else:
            some = np.flatnonzero(present)[:: max(1, present.sum() // _MAX_SORTED_ROWS)]
            reference[j] = _usual_number(field, values[some], weights[some])
    return tuple(None if np.isnan(value) else value for value in reference.tolist())


def _quantiles(values: Floats, weights: Array, shares: tuple[float, ...]) -> list[float]:
    order = np.argsort(values, kind="stable")
    passed = np.cumsum(weights[order])
    return values[order[np.searchsorted(passed, np.multiply(shares, passed[-1]))]].tolist()


def _usual_category(values: Floats, weights: Floats, rare: Mask) -> float:
    """Return the commonest category of middling risk, which is a typical one."""
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    if not (recurring := counts >= MIN_COUNT).any():
        return np.nan
    totals, hits = (np.bincount(places, each)[recurring] for each in (weights, weights * rare))
    rates = (hits + _PRIOR_ROWS * hits.sum() / totals.sum()) / (totals + _PRIOR_ROWS)
    low, high = _quantiles(rates, totals, (0.25, 0.75))
    return float(distinct[recurring][(totals * ((low <= rates) & (rates <= high))).argmax()])


def _usual_number(field: Field, values: Floats, weights: Floats) -> float:
    """Return a round number near the median; for a date, the median weekday and time of day."""
    timed = field.kind in ("date", "duration", "time of day")

    def middle(values: Floats, is_duration: bool) -> float:
        low, high = _quantiles(values.clip(-1e150, 1e150), weights, _MIDDLE)
        if low == high:
            return low
        return roundest(np.nextafter(low, -np.inf), high, "duration" if is_duration else "number")

    values = values.clip(-LONGEST / 2, LONGEST / 2) if timed else values
    if field.kind != "date":
        return middle(values, timed)
    days = values // DAY
    day, weekday = (_quantiles(each, weights, (0.5,))[0] for each in (days, (days + 3) % 7))
    return (day + (weekday - day) % 7 - 3) * DAY + middle(values % DAY, True)


def constant_column(field: Field, value: float, like: Column) -> Column:
    """Return a column of the same length and levels as `like`, with `value` in every row."""
    n_rows = len(like.values)
    if field.kind == "text":
        code = len(np.asarray(like.levels)) if np.isnan(value) else int(value)
        missing = np.full(n_rows, np.isnan(value))
        return Column("category", np.full(n_rows, code, np.int32), missing, like.levels)
    values = np.full(n_rows, value)
    if field.kind in ("number", "boolean"):
        return Column.of_array(values)
    ticks = (values * 1e6).round().astype("timedelta64[us]")
    return Column.of_array(ticks + np.datetime64("1970-01-01") if field.kind == "date" else ticks)

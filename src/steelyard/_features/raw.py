"""Reads a user's raw table and its per-row values, once, before any split."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from steelyard._core.arrays import Floats, Indices
from steelyard._core.labels import Labels, checked_weights
from steelyard._params import did_you_mean
from steelyard._tables import Column, Table, TypedTable, as_table, length_of, vector_values
from steelyard._tables.dispatch import is_a
from steelyard._tables.objects import column_of_objects
from steelyard.exceptions import DataError

_POSITIVE_WORDS = {"1", "+1", "1.0", "true", "yes", "y", "positive", "pos"}


def read_features(X: Any) -> Table:
    """`X` as typed columns, with infinities as missing values. Sparse input stays sparse."""
    table = as_table(X)
    if sparse.issparse(table.native):
        return table
    return TypedTable([finite(table.column(j)) for j in range(table.n_columns)], table.names)


def finite(column: Column) -> Column:
    if column.kind != "float" or not np.isinf(column.values).any():
        return column
    infinite = np.isinf(column.values)
    return replace(
        column, values=np.where(infinite, np.nan, column.values), missing=column.missing | infinite
    )


def require_length(name: str, values: Any, n_rows: int) -> None:
    if isinstance(values, str):
        raise DataError(f"{name} takes a value for each row, not a name. Pass X[{values!r}].")
    if length_of(values) != n_rows:
        raise DataError(
            f"X has {n_rows:,} rows but {name} has {length_of(values):,}. Give one for each row."
        )


def _as_column(name: str, values: Any, n_rows: int) -> Column:
    require_length(name, values, n_rows)
    if is_a(values, "pandas", "Series", "Index") or is_a(values, "polars", "Series"):
        column = as_table(values.to_frame()).column(0)
    else:
        array = vector_values(values).reshape(n_rows, -1)
        column = (
            column_of_objects(array[:, 0]) if array.dtype == object else as_table(array).column(0)
        )
    return column


def read_groups(groups: Any, n_rows: int) -> Indices | None:
    """Groups as codes. A row whose group is missing is a group of its own."""
    if groups is None:
        return None
    column = _as_column("groups", groups, n_rows).as_category()
    return column.values + np.where(column.missing, np.cumsum(column.missing) - 1, 0)


def read_time(time: Any, n_rows: int) -> Indices | None:
    """Times as ranks, equal where the times are."""
    if time is None:
        return None
    column = _as_column("time", time, n_rows)
    if column.missing.any():
        raise DataError(
            f"The time is missing in {column.missing.sum():,} of {n_rows:,} rows, so they cannot "
            "be put in order. Fill it in, or remove those rows."
        )
    if column.kind == "category":
        try:
            column = Column.of_array(column.distinct().astype("datetime64[us]")[column.values])
        except (TypeError, ValueError):
            raise DataError(
                "The time must be dates or numbers, but holds text such as "
                f"{column.distinct()[0]!r}. Convert it to dates."
            ) from None
    return column.as_category().values


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    if np.prod(getattr(sample_weight, "shape", ())[1:]) > 1:
        raise DataError("sample_weight has several columns. Give one weight for each row.")
    column = _as_column("sample_weight", sample_weight, n_rows)
    weights = column.floats() if column.kind not in ("category", "time") else np.array([np.nan])
    return checked_weights(weights)


def positive_code(labels: Labels, positive: Any) -> int | None:
    """The class to be found: the one named, or the rarer of two. None among many."""
    known = labels.classes.tolist()
    if positive is not None:
        if positive not in known:
            raise DataError(
                f"The target has no class {positive!r}.{did_you_mean(positive, known)} "
                f"Its classes are {known[:20]}."
            )
        return int(known.index(positive))
    if labels.n_classes > 2:
        return None
    if labels.counts[0] != labels.counts[1]:
        return int(labels.counts.argmin())
    for code, label in enumerate(known):
        if str(label).lower() in _POSITIVE_WORDS:
            return code
    raise DataError(
        f"The classes {known[0]!r} and {known[1]!r} are equally common, so neither is the rare "
        "one. Name the one that matters with positive (--positive on the command line)."
    )

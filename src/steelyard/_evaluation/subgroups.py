"""Splits rows by a column into subgroups, without giving away its values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from steelyard._core.arrays import Array, Indices, Mask
from steelyard._core.personal import personal_kind
from steelyard._core.tables import Column, Table, column_positions
from steelyard._evaluation.validation.row_values import as_column
from steelyard.exceptions import InvalidParameterError

MISSING = "(missing)"
MIN_ROWS = 20  # A smaller subgroup could identify a person.
_MAX_NAMED = 200
_AMPLE_ROWS = 500  # A value with this many is a subgroup among any number of others.
_MAX_COLUMNS = 10
_FEW_NUMBERS = 10
_CROWDED = 50
_RANGES = 4
MOST_SITES = 30


@dataclass(frozen=True, eq=False)
class Grouping:
    """The rows' subgroups, as `names[codes]`. There are no names if none may be shown."""

    column: str
    names: list[str]
    codes: Indices
    edges: Array | None = None  # Between the ranges, if the subgroups are ranges of numbers.

    def take(self, rows: Indices | Mask) -> Grouping:
        return replace(self, codes=self.codes[rows])

    def applied_to(self, column: Column) -> Grouping:
        """Put other rows of the column, such as one part of a table, in these subgroups."""
        column, n_named = _finite(column), len(self.names) - 2
        if not self.names:
            return replace(self, codes=np.full(len(column.missing), -1))
        if column.missing.all():
            codes = np.zeros(len(column.missing), np.intp)
        elif self.edges is not None:
            codes = np.searchsorted(self.edges, column.values, side="right")
        else:
            own, code_of = column.as_category(), {n: c for c, n in enumerate(self.names[:n_named])}
            known = [code_of.get(_spelled(level), n_named) for level in np.asarray(own.levels)]
            codes = np.array([*known, n_named])[own.values]
        return replace(self, codes=np.where(column.missing, n_named + 1, codes))


def read_groupings(by: Any, table: Table, kept: Mask | None = None) -> list[Grouping]:
    """Read the groupings in `by`: columns of `table`, a vector, or vectors by name.

    `kept` marks the rows of the caller's vectors that `table` still has.
    """
    n_rows = table.n_rows if kept is None else len(kept)
    if by is None:
        return []
    if np.isscalar(by):
        by = [by]
    if isinstance(by, list | tuple) and len(by) != n_rows:
        names = table.names or [f"column {j}" for j in range(table.n_columns)]
        columns = {names[j]: table.column(j) for j in column_positions(table, by, "by")}
        kept = None
    else:
        vectors = by if isinstance(by, Mapping) else {getattr(by, "name", None) or "subgroup": by}
        columns = {name: as_column("by", values, n_rows) for name, values in vectors.items()}
    if len(columns) > _MAX_COLUMNS:
        raise InvalidParameterError(
            f"Rows can be split by at most {_MAX_COLUMNS} columns, but got {len(columns)}."
        )
    groupings = [group_by(str(name), column) for name, column in columns.items()]
    return groupings if kept is None else [grouping.take(kept) for grouping in groupings]


def group_by(name: str, column: Column) -> Grouping:
    column = _finite(column)
    names, edges = _ranges(column) if _is_quantity(column) else (_common_values(column), None)
    if not names or personal_kind(name, column):
        return Grouping(name, [], np.full(len(column.missing), -1))
    names = [*names, "(all others)", MISSING]
    return Grouping(name, names, np.zeros(0, np.intp), edges).applied_to(column)


def sites_in(name: str, groups: Column) -> list[Grouping]:
    """Return a fit's groups as a grouping if they are few, as hospitals are, and else nothing."""
    column = groups.as_category()
    if len(np.asarray(column.levels)) > MOST_SITES:
        return []
    return [grouping] if (grouping := group_by(name, column)).names else []


def _finite(column: Column) -> Column:
    if column.kind != "float":
        return column
    return replace(column, missing=column.missing | np.isinf(column.values))


def _is_quantity(column: Column) -> bool:
    """Say whether numbers are to be grouped by range. A few dozen whole ones may number sites."""
    if column.kind == "category":
        return False
    values, counts = np.unique(column.values[~column.missing], return_counts=True)
    if len(values) <= _FEW_NUMBERS:
        return False
    are_whole = values.dtype.kind not in "mM" and not (values % 1).any()
    return not (are_whole and len(values) <= _CROWDED and np.median(counts) >= MIN_ROWS)


def _common_values(column: Column) -> list[str]:
    column = column.as_category()
    levels = np.asarray(column.levels)
    counts = np.bincount(column.values[~column.missing], minlength=len(levels))
    least = float(MIN_ROWS)
    if len(levels) > _CROWDED:  # Customers or the like: only a value that stands out is a group.
        least = min(max(least, 0.02 * counts.sum(), 2 * counts.mean()), _AMPLE_ROWS)
    common = np.argsort(-counts, kind="stable")[:_MAX_NAMED]
    common = np.sort(common[counts[common] >= least])
    return [_spelled(level) for level in levels[common]]


def _ranges(column: Column) -> tuple[list[str], Array]:
    """Group numbers by quartile, at rounded edges, so that no edge reveals a row's value."""
    values = column.values
    present = np.sort(values[~column.missing])
    edges = np.unique(_rounded(present[len(present) * np.arange(1, _RANGES) // _RANGES]))
    if edges[0] <= present[0]:  # Mostly one value, such as 0: set it apart from the rest.
        edges = np.unique([*edges[1:], *_rounded(present[present > present[0]][:1])])
    words = list(map(_spelled, edges))
    under = "before" if values.dtype.kind == "M" else "under"
    names = [
        f"{under} {words[0]}",
        *(f"{low} to {under} {high}" for low, high in pairwise(words)),
        f"{words[-1]} and {'later' if under == 'before' else 'over'}",
    ]
    return names, edges


def _rounded(edges: Array) -> Array:
    if edges.dtype.kind in "mM":
        coarse = (edges.astype(f"{edges.dtype.kind}8[{unit}]") for unit in ("D", "h", "m"))
        distinct = len(np.unique(edges))
        return next((e for e in coarse if len(np.unique(e)) == distinct), edges)
    magnitude = int(np.log10(np.abs(edges.astype(float)).max() or 1) // 1)
    for digits in (2, 3, 4):
        rounded = np.array([round(float(edge), digits - 1 - magnitude) + 0.0 for edge in edges])
        if np.abs(rounded - edges).max() <= 0.1 * (np.ptp(edges) or abs(edges[0])):
            break
    return rounded


def _spelled(value: Any) -> str:
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto"))
    return f"{value:.12g}" if isinstance(value, float | np.floating) else str(value)

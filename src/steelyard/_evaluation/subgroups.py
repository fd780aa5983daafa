"""Splits rows by a column without giving away its values, and measures each part."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from steelyard._core.arrays import Array, Indices, Mask
from steelyard._core.personal import personal_kind
from steelyard._core.tables import Column, Table, column_positions
from steelyard._evaluation.evaluate import evaluate
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.stats.intervals import Estimate, rate
from steelyard._evaluation.validation.row_values import as_column
from steelyard.exceptions import InvalidParameterError

MIN_ROWS = 20  # A smaller subgroup could identify a person.
_MAX_NAMED = 20
_MAX_COLUMNS = 10
_FEW_NUMBERS = 10
_CROWDED = 50
_RANGES = 4


@dataclass(frozen=True, eq=False)
class Grouping:
    """The rows' subgroups, as `names[codes]`. There are no names if none may be shown."""

    column: str
    names: list[str]
    codes: Indices

    def take(self, rows: Indices | Mask) -> Grouping:
        return replace(self, codes=self.codes[rows])


@dataclass(frozen=True)
class Subgroup:
    name: str
    rows: int
    positives: int
    rate: float
    mean_score: float
    flagged: float
    recall: Estimate | None
    precision: Estimate | None
    false_alarms: Estimate | None
    average_precision: float | None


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
            f"A report splits by at most {_MAX_COLUMNS} columns, but got {len(columns)}."
        )
    groupings = [group_by(str(name), column) for name, column in columns.items()]
    return groupings if kept is None else [grouping.take(kept) for grouping in groupings]


def group_by(name: str, column: Column) -> Grouping:
    if column.kind == "float":
        column = replace(column, missing=column.missing | np.isinf(column.values))
    present = column.values[~column.missing]
    if column.kind != "category" and len(np.unique(present)) > _FEW_NUMBERS:
        names, codes = _ranges(column)
    else:
        names, codes = _common_values(column.as_category())
    if not names or personal_kind(name, column):
        return Grouping(name, [], codes)
    codes = np.where(column.missing, len(names) + 1, np.where(codes < 0, len(names), codes))
    return Grouping(name, [*names, "(all others)", "(missing)"], codes)


def _common_values(column: Column) -> tuple[list[str], Indices]:
    levels = np.asarray(column.levels)
    counts = np.bincount(column.values[~column.missing], minlength=len(levels))
    least = float(MIN_ROWS)
    if len(levels) > _CROWDED:  # Customers or the like: only a value that stands out is a group.
        least = max(least, 0.02 * counts.sum(), 2 * counts.mean())
    common = np.argsort(-counts, kind="stable")[:_MAX_NAMED]
    common = np.sort(common[counts[common] >= least])
    code_of = np.full(len(levels) + 1, -1)
    code_of[common] = np.arange(len(common))
    return [_spelled(level) for level in levels[common]], code_of[column.values]


def _ranges(column: Column) -> tuple[list[str], Indices]:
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
    return names, np.searchsorted(edges, values, side="right")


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


def measure_subgroups(grouping: Grouping, scored: Scored, code: int) -> list[Subgroup]:
    """Measure one class against the rest: in all rows first, then in each subgroup that has any."""
    counted = scored.row_weights > 0
    parts = [("All rows", counted)]
    parts += [(name, (grouping.codes == i) & counted) for i, name in enumerate(grouping.names)]
    return [_measure(name, scored.take(rows), code) for name, rows in parts if rows.any()]


def _measure(name: str, scored: Scored, code: int) -> Subgroup:
    found = evaluate(scored, None, code)
    totals, measures, cells = found.totals, found.measures, found.totals.confusion
    rest = np.arange(scored.n_classes) != code
    others = cells.weights[rest, code].sum(), cells.weights[rest].sum(), cells.squares[rest].sum()
    return Subgroup(
        name,
        totals.rows,
        int(totals.class_sizes[code]),
        rate=float(cells.weights[code].sum() / totals.weight),
        mean_score=totals.probabilities[code].mean.value,
        flagged=measures["alert_rate"].value,
        recall=measures["recall"] if cells.weights[code].any() else None,
        precision=measures["precision"] if cells.weights[:, code].any() else None,
        false_alarms=rate(*others) if others[1] else None,
        average_precision=found.metrics.get("average_precision"),
    )

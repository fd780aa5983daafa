"""Missing values, distinct values and repeated rows of a table, in one pass and bounded memory.

Values are compared by 64-bit hashes. Beyond some number, only the smallest hashes are kept, which
makes a count an estimate (Bar-Yossef and others, 2002).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from steelyard._core.arrays import Array
from steelyard._io.dataset import Dataset, Partition
from steelyard._runner import Runner

MAX_VALUES, MAX_ROWS = 2**14, 2**22  # Hashes kept of one column, and of whole rows.
_FEWEST_VALUES = 2**10
_HASHES = 2**64


@dataclass(frozen=True)
class CountEstimate:
    value: int
    exact: bool


@dataclass(frozen=True)
class Profile:
    missing: list[int]
    distinct: list[CountEstimate]
    repeated_rows: CountEstimate


@dataclass(frozen=True)
class _Sketch:
    missing: list[int]
    values: list[Array]
    rows: Array
    repeated_rows: int


def profile(table: Dataset, run: Runner, *, exact: bool) -> Profile:
    width, share = len(table.columns), min(1, MAX_ROWS / table.n_rows)
    most = min(MAX_VALUES, max(_FEWEST_VALUES, MAX_ROWS // width))
    if exact:
        most, share = table.n_rows + 1, 1
    missing, values = np.zeros(width, np.int64), [np.empty(0, np.uint64)] * width
    rows, within_parts = [], 0
    highest = min(_HASHES - 1, int(share * _HASHES))
    for part in run.map(_sketch, table.partitions, most, highest, label="Counting values"):
        missing += part.missing
        merged = map(np.concatenate, zip(values, part.values, strict=True))
        values = [_smallest(pl.Series(hashes), most) for hashes in merged]
        rows.append(part.rows)
        within_parts += part.repeated_rows
    # Only repeats between parts are estimated, so that one row with many copies sways nothing.
    kept = pl.Series(np.concatenate(rows))
    repeated = within_parts + round((len(kept) - kept.n_unique()) / share)
    return Profile(
        missing.tolist(),
        [_count(v, most, table.n_rows - int(n)) for v, n in zip(values, missing, strict=True)],
        CountEstimate(min(repeated, table.n_rows - 1), share == 1),
    )


def _sketch(part: Partition, most: int, highest: int) -> _Sketch:
    missing, values, rows = [], [], np.zeros(part.n_rows, np.uint64)
    for column in map(_comparable, part.read().frame.iter_columns()):
        hashes = column.hash()
        missing.append(column.null_count())
        values.append(_smallest(hashes.filter(column.is_not_null()), most))
        rows = pl.Series(rows).hash().to_numpy() ^ hashes.to_numpy()
    distinct = pl.Series(rows).hash().unique().to_numpy()
    return _Sketch(missing, values, distinct[distinct <= highest], part.n_rows - len(distinct))


def _comparable(column: pl.Series) -> pl.Series:
    if column.dtype in (
        pl.Categorical,
        pl.Enum,
        pl.Null,
    ):  # A category's code differs by partition.
        return column.cast(pl.String)
    return column.fill_nan(None) if column.dtype.is_float() else column


def _smallest(hashes: pl.Series, most: int) -> Array:
    """Where values seldom repeat, the lowest few have enough, and the rest need no look."""
    found = hashes.bottom_k(most + most // 4).unique()
    return (found if len(found) >= most else hashes.unique()).sort().head(most).to_numpy()


def _count(smallest: Array, most: int, n_values: int) -> CountEstimate:
    if len(smallest) < most:
        return CountEstimate(len(smallest), True)
    return CountEstimate(min(n_values, round((most - 1) * _HASHES / int(smallest[-1]))), False)

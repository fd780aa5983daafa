"""Missing values, distinct values and repeated rows of a table, in one pass and bounded memory.

Values are compared by 64-bit hashes. Beyond some number, only the smallest hashes are kept, which
makes a count an estimate (Bar-Yossef and others, 2002).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from steelyard._core.arrays import Array, Indices
from steelyard._core.choices import Choice
from steelyard._core.runner import Runner
from steelyard._io.class_counts import LabelCodes
from steelyard._io.dataset import Dataset, Partition
from steelyard._io.raw_table import detached
from steelyard._io.sample import codes_of

MAX_VALUES, MAX_ROWS = 2**14, 2**22  # Hashes kept of one column, and of whole rows.
_FEWEST_VALUES = 2**10
_HASHES = 2**64
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # Odd, so that multiplying by it loses nothing.


@dataclass(frozen=True)
class CountEstimate:
    value: int
    exact: bool


@dataclass(frozen=True)
class Profile:
    missing: list[int]
    distinct: list[CountEstimate]
    repeated_rows: CountEstimate
    sample: pl.DataFrame  # The rows that were asked for...
    codes: Indices  # ...and their classes.


@dataclass(frozen=True)
class _Sketch:
    missing: list[int]
    values: list[Array]
    rows: Array
    repeated_rows: int
    sample: pl.DataFrame
    codes: Indices


def profile(
    table: Dataset, run: Runner, choices: Sequence[Choice], coder: LabelCodes | None, *, exact: bool
) -> Profile:
    """Count missing and distinct values, and gather each partition's `choices` as a sample."""
    width, share = len(table.columns), min(1, MAX_ROWS / table.n_rows)
    most = min(MAX_VALUES, max(_FEWEST_VALUES, MAX_ROWS // width))
    if exact:
        most, share = table.n_rows + 1, 1
    missing, values = np.zeros(width, np.int64), [list[Array]() for _ in range(width)]
    rows, within_parts, n_merged, n_waiting = [], 0, 0, 0
    highest = min(_HASHES - 1, int(share * _HASHES))
    jobs, samples, codes = list(zip(table.partitions, choices, strict=True)), [], []
    for part in run.map(_sketch, jobs, coder, most, highest, label="Counting values"):
        samples.append(part.sample)
        codes.append(part.codes)
        missing += part.missing
        for own, hashes in zip(values, part.values, strict=True):
            own.append(hashes)
        n_waiting += sum(map(len, part.values))
        if n_waiting > (4 * max(MAX_ROWS, n_merged) if exact else MAX_ROWS):
            values = [[_distinct(np.concatenate(own), most)] for own in values]
            n_merged, n_waiting = sum(len(own[0]) for own in values), 0
        rows.append(part.rows)
        within_parts += part.repeated_rows
    smallest = (_distinct(np.concatenate(own), most) for own in values)
    # Only repeats between parts are estimated, so that one row with many copies sways nothing.
    kept = np.concatenate(rows)
    repeated = within_parts + round((len(kept) - len(_distinct(kept))) / share)
    return Profile(
        missing.tolist(),
        [_count(v, most, table.n_rows - int(n)) for v, n in zip(smallest, missing, strict=True)],
        CountEstimate(min(repeated, table.n_rows - 1), share == 1),
        pl.concat(samples, rechunk=True),
        np.concatenate(codes),
    )


def _sketch(
    job: tuple[Partition, Choice], coder: LabelCodes | None, most: int, highest: int
) -> _Sketch:
    part, choice = job
    raw = part.raw(as_written=[coder.column] if coder else [])
    frame, codes = (part.read() if part.held else part.parse(raw)).frame, codes_of(raw, coder)
    missing, values, rows = [], [], np.zeros(part.n_rows, np.uint64)
    columns = [_comparable(column) for column in frame.iter_columns()]
    hashed = pl.DataFrame({str(at): own for at, own in enumerate(columns)}).select(pl.all().hash())
    for column, own in zip(columns, hashed.iter_columns(), strict=True):
        hashes = own.to_numpy()
        missing.append(column.null_count())
        present = own.filter(column.is_not_null()).to_numpy() if missing[-1] else hashes
        values.append(_distinct(present, most))
        rows ^= rows >> np.uint64(29)
        rows *= _MIXER
        rows += hashes
    distinct = _distinct(rows)
    if choice.ranks:
        chosen = choice.rows(codes)
        frame, codes = detached(frame, chosen), codes[chosen]
    repeated = part.n_rows - len(distinct)
    return _Sketch(missing, values, distinct[distinct <= highest], repeated, frame, codes)


def _comparable(column: pl.Series) -> pl.Series:
    # A category's code differs by partition. Parsing has turned NaN into missing already.
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum, pl.Null) else column


def _distinct(hashes: Array, most: int | None = None) -> Array:
    """Return the smallest distinct hashes, in order."""
    hashes, is_new = np.sort(hashes), np.ones(len(hashes), bool)
    np.not_equal(hashes[1:], hashes[:-1], out=is_new[1:])
    distinct = hashes[is_new]
    return distinct if most is None or len(distinct) <= most else distinct[:most].copy()


def _count(smallest: Array, most: int, n_values: int) -> CountEstimate:
    if len(smallest) < most:
        return CountEstimate(len(smallest), True)
    return CountEstimate(min(n_values, round((most - 1) * _HASHES / int(smallest[-1]))), False)

"""Learns the `DistanceEncoder` of a whole table from its partitions, and encodes any of them.

Each part reports a few of its values with their ranks. Those bracket the median, and the next
pass looks only inside the bracket, until every part can report all that it has there.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from steelyard._core.arrays import Array, Floats, Indices, Mask
from steelyard._core.points import Points
from steelyard._core.tables import Column, Metric, Table, as_table
from steelyard._core.tables.columns import Kind, base_for
from steelyard._core.tables.view import DistanceEncoder, is_complete, numbers_of, unit_of
from steelyard._sampling.partitioned.source import Chunk, Gathered, Source
from steelyard.exceptions import DataError

Bracket = tuple[float, float]
EVERYTHING: Bracket = (-np.inf, np.inf)

_ALL_MARKS = 2**21  # For all parts and columns together.
_MIN_MARKS = 32


@dataclass(frozen=True)
class RankedValues:
    values: Floats  # Distinct and ascending, with the least and the greatest in the bracket.
    below: Indices  # How many of the part's values are less than each...
    up_to: Indices  # ...and how many are no greater.
    before: int  # How many lie before the bracket.
    complete: bool


def marks_of(values: Floats, bracket: Bracket, most: int) -> RankedValues:
    low, high = bracket
    before = int((values < low).sum())
    inside = np.sort(values[(values >= low) & (values <= high)])
    marks = np.unique(inside)
    if not (complete := len(marks) <= most):
        # Evenly by rank, but not among the ties at either end, which no pass would get rid of.
        between = inside[(inside > inside[0]) & (inside < inside[-1])]
        spaced = between[np.linspace(0, len(between) - 1, most).astype(np.intp)]
        marks = np.unique(np.concatenate([inside[[0, -1]], spaced]))
    below, up_to = (before + np.searchsorted(inside, marks, side) for side in ("left", "right"))
    return RankedValues(marks, below, up_to, before, complete)


def narrowed(parts: list[RankedValues], n_values: int) -> Bracket:
    """Bounds on the two middle values. They are those values if all the marks are complete."""
    values = np.concatenate([part.values for part in parts])
    order = np.argsort(values, kind="stable")
    values, before = values[order], sum(part.before for part in parts)
    # Between two marks, a part's values may lie just after the first or just before the second.
    earliest = [np.diff(np.append(p.below, p.up_to[-1:])) for p in parts]
    latest = [np.diff(p.up_to, prepend=p.before) for p in parts]
    low, high = (
        values[np.searchsorted(before + np.cumsum(np.concatenate(masses)[order]), rank, "right")]
        for masses, rank in ((earliest, (n_values - 1) // 2), (latest, n_values // 2))
    )
    return float(low), float(high)


@dataclass(frozen=True)
class Block:
    """Rows as points. Categories are hashed, so that parts agree without a list of them all."""

    numbers: Floats
    keys: Indices
    rows: Indices  # Numbers in the whole table.
    codes: Indices  # Classes.

    @classmethod
    def of(cls, encoder: DistanceEncoder, features: Any, rows: Indices, codes: Indices) -> Block:
        table = dense_table(features)
        numbers, masks = encoder.standardise(encoder.numbers(table))
        keys = [*(hashed(table.column(j)) for j in encoder.category_columns), *masks]
        return cls(numbers, np.array(keys, np.int64).reshape(len(keys), len(rows)).T, rows, codes)

    @classmethod
    def of_chunk(cls, encoder: DistanceEncoder, chunk: Chunk) -> Block:
        rows = chunk.start + np.arange(len(chunk.codes))
        return cls.of(encoder, chunk.features(), rows, chunk.codes)

    @classmethod
    def of_gathered(cls, encoder: DistanceEncoder, gathered: Gathered) -> Block:
        return cls.of(encoder, gathered.held.features, gathered.rows, gathered.codes)

    @classmethod
    def join(cls, blocks: Sequence[Block]) -> Block:
        return cls(*(np.concatenate([getattr(b, f.name) for b in blocks]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Indices | Mask | slice) -> Block:
        return Block(*(getattr(self, f.name)[positions] for f in fields(self)))

    def points(self) -> Points:
        codes = np.empty(self.keys.shape, np.int32)
        for j, column in enumerate(self.keys.T):
            codes[:, j] = np.unique(column, return_inverse=True)[1]
        return Points(np.ascontiguousarray(self.numbers), codes)


def dense_table(features: Any) -> Table:
    if sparse.issparse(features):
        raise DataError(
            "This method cannot measure distances between sparse chunks. Make them dense with "
            "map_blocks, compute X, or use a random sampler."
        )
    return as_table(features)


def hashed(column: Column) -> Indices:
    """64 bits for each cell, equal for equal categories in any process; 0 is missing."""
    column = column.as_category()
    digests = b"".join(
        hashlib.blake2b(_spelled(level), digest_size=8).digest()
        for level in np.asarray(column.levels).tolist()
    )
    return np.frombuffer(digests + bytes(8), np.int64)[column.values]


def _spelled(level: Any) -> bytes:
    if isinstance(level, str):
        return b"'" + level.encode(errors="surrogatepass")
    whole = isinstance(level, Real | np.bool_) and float(level) % 1 == 0
    return repr(int(level) if whole else level).encode()


def mixed_encoder(
    kinds: Sequence[set[Kind]], extremes: Sequence[tuple[int, ...]]
) -> DistanceEncoder:
    """An unscaled encoder, for columns that hold these kinds in the partitions."""
    encoder = DistanceEncoder.mixed([_common_kind(seen) for seen in kinds])
    bases = {j: base for j in encoder.number_columns if (base := base_for(extremes[j])) is not None}
    return replace(encoder, bases=bases)


def _common_kind(seen: set[Kind]) -> Kind:
    if len(seen) == 1:
        return next(iter(seen))
    return "category" if seen & {"category", "time"} else "float"


def learn_encoder(source: Source, metric: Metric) -> DistanceEncoder:
    """One pass. Missing numbers take more, for their median, and so do integers beyond 2**53."""
    parts = list(source.map(_summarise, metric, {}, label="Scaling the columns"))
    columns = list(zip(*parts, strict=True))
    kinds = [{part.kind for part in column if part.count} for column in columns]
    extremes = [tuple(end for part in column for end in part.extremes) for column in columns]
    encoder = mixed_encoder(kinds, extremes)
    counts = [sum(part.count for part in column) for column in columns]
    plain = all(seen <= {"float", "integer", "boolean"} for seen in kinds)
    if metric == "euclidean" or (metric == "auto" and plain and min(counts) == source.n_rows):
        return DistanceEncoder("euclidean", list(range(len(columns))), [], encoder.bases)
    if encoder.bases:
        parts = list(source.map(_summarise, metric, encoder.bases, label="Scaling the columns"))
        columns = list(zip(*parts, strict=True))
    incomplete = {j: counts[j] for j in encoder.number_columns if counts[j] < source.n_rows}
    medians = _medians(source, encoder, incomplete)
    scales = [_scale(columns[j], medians.get(j), source.n_rows) for j in encoder.number_columns]
    origin, unit = np.array(scales).reshape(-1, 2).T
    by_position = {n: medians[j] for n, j in enumerate(encoder.number_columns) if j in medians}
    return replace(encoder, medians=by_position, origin=origin, unit=unit)


@dataclass(frozen=True)
class _ColumnStats:
    """One column of one part."""

    kind: Kind
    count: int  # Of the values that are not missing.
    extremes: tuple[int, ...] = ()
    first: float = np.nan
    pivot: float = 0.0  # A real value, so that a large offset stays out of the sums.
    mean: float = 0.0  # From the pivot.
    squares: float = 0.0  # About the mean.


def _summarise(chunk: Chunk, metric: Metric, bases: Mapping[int, int]) -> list[_ColumnStats]:
    table, summaries = dense_table(chunk.features()), []
    if metric == "euclidean":
        every = list(range(table.n_columns))
        is_complete(table, numbers_of(table, every), every, refuse=True)
    for position in range(table.n_columns):
        column = table.column(position)
        count = table.n_rows - int(column.missing.sum())
        if column.kind == "category" or not count:
            summaries.append(_ColumnStats(column.kind, count))
            continue
        values = column.floats(bases.get(position))
        is_complete(table, values[:, None], [position], refuse=False)
        present = values if count == len(values) else values[~column.missing]
        offsets = present - present[0]
        moments = values[0], present[0], offsets.mean(), offsets.var() * count
        summaries.append(_ColumnStats(column.kind, count, column.extremes(), *moments))
    return summaries


def _scale(parts: Sequence[_ColumnStats], median: float | None, n_rows: int) -> tuple[float, float]:
    """The first value and the standard deviation, once missing values are imputed."""
    origin = median if median is not None and np.isnan(parts[0].first) else parts[0].first
    groups = [(part.count, part.pivot - origin + part.mean) for part in parts if part.count]
    if median is not None:
        groups.append((n_rows - sum(count for count, _ in groups), median - origin))
    counts, means = np.array(groups).T
    between = (counts * (means - (counts * means).sum() / n_rows) ** 2).sum()
    return origin, unit_of(np.sqrt((between + sum(part.squares for part in parts)) / n_rows))


def _medians(source: Source, encoder: DistanceEncoder, counts: dict[int, int]) -> dict[int, float]:
    medians = dict.fromkeys(counts, 0.0)
    brackets = {position: EVERYTHING for position, count in counts.items() if count}
    while brackets:
        most = max(_MIN_MARKS, _ALL_MARKS // (len(brackets) * len(source.handles)))
        parts = list(source.map(_mark, encoder.bases, brackets, most, label="Finding the medians"))
        open_ones = {}
        for position in brackets:
            marks = [part[position] for part in parts]
            low, high = narrowed(marks, counts[position])
            if low == high or all(part.complete for part in marks):
                medians[position] = float(np.median([low, high]))
            else:
                open_ones[position] = low, high
        brackets = open_ones
    return medians


def _mark(
    chunk: Chunk, bases: Mapping[int, int], brackets: Mapping[int, Bracket], most: int
) -> dict[int, RankedValues]:
    table = dense_table(chunk.features())

    def present(position: int) -> Array:
        column = table.column(position)
        return column.floats(bases.get(position))[~column.missing]

    return {j: marks_of(present(j), bracket, most) for j, bracket in brackets.items()}

"""The distance between rows of any parts: that of `view_of`, scaled over the whole table."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any, Literal

import numpy as np
from scipy import sparse

from steelyard._core.arrays import Array, Floats, Indices, Mask
from steelyard._core.points import Points
from steelyard._partitioned.medians import EVERYTHING, Bracket, Marks, marks_of, narrowed
from steelyard._partitioned.source import Chunk, Gathered, Source
from steelyard._tables import Column, Metric, Table, View, as_table
from steelyard._tables.columns import base_for
from steelyard._tables.view import is_complete, numbers_of, unit_of
from steelyard.exceptions import DataError

_ALL_MARKS = 2**21  # For all parts and columns together.
_LEAST_MARKS = 32


@dataclass(frozen=True)
class Block:
    """Rows as points. Categories are hashed, so that parts agree without a list of them all."""

    numbers: Floats
    keys: Indices
    rows: Indices  # Numbers in the whole table.
    codes: Indices  # Classes.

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


@dataclass(frozen=True)
class Space:
    metric: Literal["euclidean", "mixed"]
    number_columns: list[int]
    category_columns: list[int]
    bases: Mapping[int, int]  # By column, what huge integers start from.
    fillings: Mapping[int, float]  # By column, the median that stands in for a missing number.
    origin: Floats | None = None  # None leaves the numbers as they are.
    unit: Floats | None = None

    def of_chunk(self, chunk: Chunk) -> Block:
        numbers, keys = self.encode(dense_table(chunk.features()))
        return Block(numbers, keys, chunk.start + np.arange(len(numbers)), chunk.codes)

    def of_gathered(self, gathered: Gathered) -> Block:
        return Block(
            *self.encode(dense_table(gathered.held.features)), gathered.rows, gathered.codes
        )

    def view(self, block: Block) -> View:
        unit = np.ones(len(self.number_columns)) if self.unit is None else self.unit
        return View(block.points(), self.metric, self.number_columns, self.category_columns, unit)

    def numbers(self, table: Table) -> Floats:
        """Unscaled, and NaN where missing. They may be the user's own array."""
        numbers = numbers_of(table, self.number_columns, times=self.metric == "mixed")
        if self.bases:
            numbers = numbers.astype(np.float64)
            for position, base in self.bases.items():
                numbers[:, self.number_columns.index(position)] = table.column(position).floats(
                    base
                )
        return numbers

    def encode(self, table: Table) -> tuple[Floats, Indices]:
        numbers = self.numbers(table)
        keys = [hashed(table.column(position)) for position in self.category_columns]
        if self.origin is not None and self.unit is not None:
            numbers = numbers.astype(np.float64)
            for position, filling in self.fillings.items():
                values = numbers[:, self.number_columns.index(position)]
                keys.append(missing := np.isnan(values))
                values[missing] = filling
            numbers -= self.origin
            numbers /= self.unit
        return numbers, np.array(keys, np.int64).reshape(len(keys), table.n_rows).T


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


def layout_of(kinds: Sequence[set[str]], extremes: Sequence[tuple[int, ...]]) -> Space:
    """The mixed space, yet to be scaled, of columns that hold these kinds in the parts."""
    categories = [
        j
        for j, seen in enumerate(kinds)
        if "category" in seen or seen == {"boolean"} or ("time" in seen and len(seen) > 1)
    ]
    numbers = [j for j in range(len(kinds)) if j not in categories]
    bases = {j: base for j in numbers if (base := base_for(extremes[j])) is not None}
    return Space("mixed", numbers, categories, bases, {})


def find_space(source: Source, metric: Metric) -> Space:
    """One pass. Missing numbers take more, for their median, and so do integers beyond 2**53."""
    parts = list(source.map(_summarise, metric, {}, label="Scaling the columns"))
    columns = list(zip(*parts, strict=True))
    kinds = [{part.kind for part in column if part.count} for column in columns]
    extremes = [tuple(end for part in column for end in part.extremes) for column in columns]
    space = layout_of(kinds, extremes)
    counts = [sum(part.count for part in column) for column in columns]
    plain = all(seen <= {"float", "integer", "boolean"} for seen in kinds)
    if metric == "euclidean" or (metric == "auto" and plain and min(counts) == source.n_rows):
        return Space("euclidean", list(range(len(columns))), [], space.bases, {})
    if space.bases:
        parts = list(source.map(_summarise, metric, space.bases, label="Scaling the columns"))
        columns = list(zip(*parts, strict=True))
    gappy = {j: counts[j] for j in space.number_columns if counts[j] < source.n_rows}
    fillings = _medians(source, space, gappy)
    scales = [_scale(columns[j], fillings.get(j), source.n_rows) for j in space.number_columns]
    origin, unit = np.array(scales).reshape(-1, 2).T
    return replace(space, fillings=fillings, origin=origin, unit=unit)


@dataclass(frozen=True)
class _Summary:
    """One column of one part."""

    kind: str
    count: int  # Of the values that are not missing.
    extremes: tuple[int, ...] = ()
    first: float = np.nan
    pivot: float = 0.0  # A real value, so that a large offset stays out of the sums.
    mean: float = 0.0  # From the pivot.
    squares: float = 0.0  # About the mean.


def _summarise(chunk: Chunk, metric: Metric, bases: Mapping[int, int]) -> list[_Summary]:
    table, summaries = dense_table(chunk.features()), []
    if metric == "euclidean":
        every = list(range(table.n_columns))
        is_complete(table, numbers_of(table, every), every, refuse=True)
    for position in range(table.n_columns):
        column = table.column(position)
        count = table.n_rows - int(column.missing.sum())
        if column.kind == "category" or not count:
            summaries.append(_Summary(column.kind, count))
            continue
        values = column.floats(bases.get(position))
        is_complete(table, values[:, None], [position], refuse=False)
        present = values if count == len(values) else values[~column.missing]
        gaps = present - present[0]
        moments = values[0], present[0], gaps.mean(), gaps.var() * count
        summaries.append(_Summary(column.kind, count, column.extremes(), *moments))
    return summaries


def _scale(parts: Sequence[_Summary], filling: float | None, n_rows: int) -> tuple[float, float]:
    """The first value and the standard deviation, once the gaps are filled."""
    origin = filling if filling is not None and np.isnan(parts[0].first) else parts[0].first
    groups = [(part.count, part.pivot - origin + part.mean) for part in parts if part.count]
    if filling is not None:
        groups.append((n_rows - sum(count for count, _ in groups), filling - origin))
    counts, means = np.array(groups).T
    between = (counts * (means - (counts * means).sum() / n_rows) ** 2).sum()
    return origin, unit_of(np.sqrt((between + sum(part.squares for part in parts)) / n_rows))


def _medians(source: Source, space: Space, counts: dict[int, int]) -> dict[int, float]:
    medians = dict.fromkeys(counts, 0.0)
    brackets = {position: EVERYTHING for position, count in counts.items() if count}
    while brackets:
        most = max(_LEAST_MARKS, _ALL_MARKS // (len(brackets) * len(source.handles)))
        parts = list(source.map(_mark, space.bases, brackets, most, label="Finding the medians"))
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
) -> dict[int, Marks]:
    table = dense_table(chunk.features())

    def present(position: int) -> Array:
        column = table.column(position)
        return column.floats(bases.get(position))[~column.missing]

    return {j: marks_of(present(j), bracket, most) for j, bracket in brackets.items()}

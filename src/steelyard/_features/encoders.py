"""Encodes a raw table as numbers for a model. Everything is learned from the training rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from steelyard._core.arrays import Array, Floats, Matrix
from steelyard._tables import Column, Table

MAX_LEVELS = 50  # Rarer categories share the all-zero code with those never seen.
_LEAST_COUNT = 2  # A category seen once, such as an id, can only be memorised.
_LEAST_SHARE = 0.005  # Among hundreds of customers, the fifty commonest are no more telling.
_LIMIT = 1e30  # Within float32, whatever a later row holds.


@dataclass(frozen=True)
class NumberEncoder:
    """Standardised about the median, so a missing value becomes 0; flagged if training had any."""

    median: float
    scale: float
    flags_missing: bool

    @classmethod
    def learn(cls, values: Floats) -> NumberEncoder:
        present = values[~np.isnan(values)]
        if not len(present):
            return cls(0.0, 1.0, False)
        median = float(np.median(present))
        return cls(median, float((present - median).std()) or 1.0, len(present) < len(values))

    @property
    def width(self) -> int:
        return 1 + self.flags_missing

    def standardise(self, values: Floats) -> list[Array]:
        missing = np.isnan(values)
        with np.errstate(over="ignore"):
            scaled = np.where(missing, 0, (values - self.median) / self.scale).clip(-_LIMIT, _LIMIT)
        return [scaled, missing] if self.flags_missing else [scaled]

    def encode(self, column: Column) -> list[Array]:
        return self.standardise(_as_floats(column))


@dataclass(frozen=True)
class DatetimeEncoder:
    """A date as a trend, and as its place in each cycle that the training rows went through."""

    trend: NumberEncoder
    cycles: tuple[float, ...]  # In days.

    @classmethod
    def learn(cls, days: Floats) -> DatetimeEncoder:
        present = days[~np.isnan(days)]
        span = np.ptp(present) if len(present) else 0.0
        seen = {1.0: bool((present % 1).any()), 7.0: span >= 14, 365.25: span >= 730}
        return cls(
            NumberEncoder.learn(days), tuple(length for length, shown in seen.items() if shown)
        )

    @property
    def width(self) -> int:
        return self.trend.width + 2 * len(self.cycles)

    def encode(self, column: Column) -> list[Array]:
        days = _as_floats(column)
        angles = [2 * np.pi * (days % length) / length for length in self.cycles]
        waves = [np.nan_to_num(wave(angle)) for angle in angles for wave in (np.sin, np.cos)]
        return [*self.trend.standardise(days), *waves]


@dataclass(frozen=True)
class OneHotEncoder:
    """An indicator for each common category; None stands for a missing one."""

    levels: tuple[Any, ...]
    implied: tuple[Any, ...] = ()  # Known, but without an indicator.

    @classmethod
    def learn(cls, column: Column) -> OneHotEncoder:
        counts = np.bincount(column.values)
        common = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
        crowded = np.count_nonzero(counts) > MAX_LEVELS
        least = max(_LEAST_COUNT, crowded * _LEAST_SHARE * len(column.values))
        common = common[counts[common] >= least]
        levels = tuple(column.distinct()[common])
        if len(common) == 2 and counts[common].sum() == len(column.values):
            return cls(levels[1:], levels[:1])  # One indicator says it all.
        return cls(levels)

    @property
    def width(self) -> int:
        return len(self.levels)

    def encode(self, column: Column) -> list[Array]:
        column = column.as_category()
        code_of = {level: code for code, level in enumerate(column.distinct().tolist())}
        return [column.values == code_of.get(level, -1) for level in self.levels]


Feature = NumberEncoder | DatetimeEncoder | OneHotEncoder


@dataclass(frozen=True)
class Encoder:
    """One feature for each column; or, for a sparse table, a scale for each."""

    features: tuple[Feature, ...]
    sparse_scale: Floats | None = None

    @classmethod
    def learn(cls, table: Table) -> Encoder:
        if sparse.issparse(table.native):
            largest = abs(_sparse_numbers(table)).max(axis=0).toarray().ravel()
            return cls((), 1 / np.where(largest > 0, largest, 1))
        return cls(tuple(_learn(table.column(j)) for j in range(table.n_columns)))

    def encode(self, table: Table) -> Matrix:
        """float32, column by column in memory, which is how trees read it."""
        if self.sparse_scale is not None:
            return (_sparse_numbers(table) @ sparse.diags(self.sparse_scale)).astype(np.float32)
        columns = [
            part
            for j, feature in enumerate(self.features)
            for part in feature.encode(table.column(j))
        ]
        # A table of nothing but ids encodes to no column, but a model needs one.
        return np.array(columns or [np.zeros(table.n_rows)], dtype=np.float32).T


def _learn(column: Column) -> Feature:
    if column.kind == "category":
        return OneHotEncoder.learn(column)
    kind = DatetimeEncoder if column.values.dtype.kind == "M" else NumberEncoder
    return kind.learn(_as_floats(column))


def _as_floats(column: Column) -> Floats:
    """Times count in days, whatever unit they are stored in."""
    values = column.values
    if values.dtype.kind == "M":
        values = values - np.datetime64("1970-01-01")
    if values.dtype.kind == "m":
        values = values / np.timedelta64(1, "D")
    return np.where(column.missing, np.nan, values.astype(np.float64))


def _sparse_numbers(table: Table) -> Matrix:
    numbers: Matrix = table.numbers()
    if np.isfinite(numbers.data).all():
        return numbers
    numbers = numbers.copy()
    numbers.data[~np.isfinite(numbers.data)] = 0
    return numbers

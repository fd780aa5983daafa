"""Encoders of single columns that need no labels. `column` is a position among the inputs."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from steelyard._core.arrays import Array, Floats
from steelyard._core.integrity import MISTYPED, require
from steelyard._core.tables import Column, Table
from steelyard._evaluation.periods import DAY
from steelyard._evaluation.validation.row_values import in_seconds, in_units
from steelyard._features.contract import MIN_COUNT, rounded
from steelyard._features.fields import Field
from steelyard._features.roles import FEW_LEVELS
from steelyard._features.times import zone_of
from steelyard._io.cells.zones import on_the_clock

MISSING_CODE = -1
EXCESS_WEIGHT = 1e-4  # Just enough for trees to tell extreme values apart.
_MIN_SHARE = 0.005  # A rarer category gets no column, even if it is among the commonest.
LIMIT = 1e30  # Within float32, whatever a later row holds.
_SENTINEL_GAP = 20  # In ranges of the other values.
_MAX_SENTINELS, _MAX_OUTLYING_SHARE = 3, 0.02
_MAX_SCALE = 1000  # In usual deviations, so that a long tail does not flatten the bulk.


@dataclass(frozen=True)
class NumberEncoder:
    """Standardises a number about its median. A missing one is 0, flagged if training had any.

    Values are held within `low` and `high`. With `flags_beyond`, those mark off sentinels such as
    99999999, and a further column is about -1 or 1 for a value beyond them.
    """

    column: int
    median: float
    scale: float
    flags_missing: bool
    low: float | None = None
    high: float | None = None
    flags_beyond: bool = False

    @classmethod
    def learn(cls, column: int, values: Floats) -> NumberEncoder:
        present = np.sort(values[~np.isnan(values)]).clip(-1e150, 1e150)
        if not len(present):
            return cls(column, 0.0, 1.0, False)
        start, stop = _inliers(present)
        inliers = present[start:stop]
        margin, median = (inliers[-1] - inliers[0]) / 4, float(np.median(inliers))
        deviations = np.abs(inliers[inliers != median] - median)
        scale = min(inliers.std(), _MAX_SCALE * np.median(deviations)) if len(deviations) else 1
        low, high = (
            median + rounded(bound - median) if outlying else None
            for bound, outlying in (
                (inliers[0] - margin, start > 0),
                (inliers[-1] + margin, stop < len(present)),
            )
        )
        flags = len(present) < len(values), len(inliers) < len(present)
        return cls(column, median, float(scale) or 1.0, flags[0], low, high, flags[1])

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    @property
    def suffixes(self) -> list[str]:
        flags = {" is missing": self.flags_missing, " is extreme": self.flags_beyond}
        return ["", *(suffix for suffix, present in flags.items() if present)]

    def held(self, values: Floats) -> Floats:
        if self.low is not None:
            values = np.maximum(values, self.low)
        return values if self.high is None else np.minimum(values, self.high)

    def standardise(self, values: Floats) -> list[Array]:
        missing, held = np.isnan(values), self.held(values)
        with np.errstate(over="ignore"):
            encoded = [np.where(missing, 0, (held - self.median) / self.scale).clip(-LIMIT, LIMIT)]
        if self.flags_missing:
            encoded.append(missing)
        if self.flags_beyond:
            excess = np.nan_to_num(values / 2 - held / 2)
            encoded.append(np.sign(excess) * (1 + EXCESS_WEIGHT * np.log1p(np.abs(excess))))
        return encoded

    def encode(self, table: Table) -> list[Array]:
        return self.standardise(as_floats(table.column(self.column)))

    def validate(self, field: Field) -> None:
        require(field.kind != "text", MISTYPED)
        require(self.scale > 0, "a column's scale is not positive")


def _inliers(ordered: Floats) -> tuple[int, int]:
    """Return the range of sorted values that excludes the few outliers beyond a wide gap."""
    n_values, edges = len(ordered), np.flatnonzero(np.diff(ordered)) + 1
    if len(edges) < 2:
        return 0, n_values
    few, half = _MAX_OUTLYING_SHARE * n_values, n_values / 2
    places = np.arange(len(edges))
    starts = edges[(edges < half) & ((places < _MAX_SENTINELS) | (edges <= few))]
    stops = edges[(edges > half) & ((places[::-1] < _MAX_SENTINELS) | (n_values - edges <= few))]
    # Each end is judged without the other's candidates, which may be sentinels too.
    bottom, top = starts.max(initial=0), stops.min(initial=n_values) - 1
    start, stop = 0, n_values
    for _ in range(2):
        spread = ordered[stops - 1] - ordered[bottom]
        far = (ordered[stops] - ordered[stops - 1] > _SENTINEL_GAP * spread) & (spread > 0)
        stop = int(stops[far].min(initial=n_values))
        spread = ordered[top] - ordered[starts]
        far = (ordered[starts] - ordered[starts - 1] > _SENTINEL_GAP * spread) & (spread > 0)
        start = int(starts[far].max(initial=0))
        bottom, top = start, stop - 1
    return start, stop


@dataclass(frozen=True)
class DatetimeEncoder:
    """Encodes a time as a trend, and as a sine and cosine for each cycle that training covered.

    The trend stays level beyond the training dates.
    """

    column: int
    trend: NumberEncoder | None
    cycles: tuple[float, ...]  # In days.
    zone: str = ""  # Whose clock the cycles follow.

    @classmethod
    def learn(
        cls, column: int, values: Column, zone: str, *, with_trend: bool = True
    ) -> DatetimeEncoder:
        days = as_floats(values)
        present = days[~np.isnan(days)]
        if not len(present):
            return cls(column, NumberEncoder.learn(column, days), ())
        trend = NumberEncoder.learn(column, days)
        # The limits are whole days, and exclude any sentinel such as 9999-12-31.
        ordinary = present[present == trend.held(present)]
        first, last = float(np.floor(ordinary.min())), float(np.ceil(ordinary.max()))
        span = np.ptp(ordinary)
        seen = {
            1.0: bool((local_days(values, zone) % 1 > 0).any()),
            7.0: span >= 14,
            365.25: span >= 730,
        }
        cycles = tuple(length for length, shown in seen.items() if shown)
        trend = replace(trend, low=first, high=last, flags_beyond=False)
        return cls(column, trend if with_trend or not cycles else None, cycles, zone)

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    @property
    def suffixes(self) -> list[str]:
        names = {1.0: "day", 7.0: "week", 365.25: "year"}
        waves = [
            f" {wave} of the {names.get(c, 'cycle')}"
            for c in self.cycles
            for wave in ("sine", "cosine")
        ]
        return [*(self.trend.suffixes if self.trend else ()), *waves]

    def encode(self, table: Table) -> list[Array]:
        column = table.column(self.column)
        days, local = as_floats(column), local_days(column, self.zone)
        angles = [2 * np.pi * (local % length) / length for length in self.cycles]
        waves = [np.nan_to_num(wave(angle)) for angle in angles for wave in (np.sin, np.cos)]
        return [*(self.trend.standardise(days) if self.trend else ()), *waves]

    def validate(self, field: Field) -> None:
        require(field.kind in ("date", "duration", "time of day"), MISTYPED)
        require(all(1e-6 <= c <= 1e6 for c in self.cycles), "a date's cycle is out of range")
        require(self.zone == zone_of(field.contract), MISTYPED)
        if self.trend is not None:
            self.trend.validate(field)


@dataclass(frozen=True)
class OneHotEncoder:
    """One-hot encodes the common categories. Rare and unknown ones are all zeros."""

    column: int
    codes: tuple[int, ...]  # Places in the field's vocabulary, or `MISSING_CODE`.

    @classmethod
    def learn(cls, column: int, values: Column, n_known: int) -> OneHotEncoder:
        codes = category_codes(values)
        counts = np.bincount(codes[codes < n_known] - MISSING_CODE)
        common = np.argsort(-counts, kind="stable")[:FEW_LEVELS]
        crowded = np.count_nonzero(np.bincount(codes - MISSING_CODE)) > FEW_LEVELS
        common = common[counts[common] >= max(MIN_COUNT, crowded * _MIN_SHARE * len(codes))]
        if len(common) == 2 and counts[common].sum() == len(codes):
            common = common[1:]  # With two values, one column implies the other.
        return cls(column, tuple((common + MISSING_CODE).tolist()))

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    @property
    def suffixes(self) -> list[str]:
        return [f" #{code}" for code in self.codes]

    def encode(self, table: Table) -> list[Array]:
        codes = category_codes(table.column(self.column))
        return [codes == code for code in self.codes]

    def validate(self, field: Field) -> None:
        require(field.kind == "text", MISTYPED)
        known = all(MISSING_CODE <= code < len(field.levels) for code in self.codes)
        require(known and len(set(self.codes)) == len(self.codes) <= FEW_LEVELS, "bad categories")


def category_codes(column: Column) -> Array:
    return np.where(column.missing, MISSING_CODE, column.values)


def as_floats(column: Column) -> Floats:
    """Return a column as floats, with times in days whatever unit they are stored in."""
    return in_units(column, np.timedelta64(1, "D"))


def local_days(column: Column, zone: str) -> Floats:
    """Return times as days since 1970 on a zone's clock, or as `as_floats` does without a zone."""
    return on_the_clock(in_seconds(column), zone) / DAY if zone else as_floats(column)

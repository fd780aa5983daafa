"""The contracts of dates and of times of day."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from steelyard._core.arrays import Array, Floats, Mask
from steelyard._core.tables import Column
from steelyard._core.words import shown
from steelyard._evaluation.validation.row_values import in_seconds
from steelyard._features.categories import spelled
from steelyard._features.contract import (
    CellSource,
    ReadColumn,
    all_missing,
    first_of,
    kind_of,
    level_counts,
)
from steelyard._io.cells.column_format import LAST_YEAR
from steelyard._io.cells.dates import dates_from_numbers, last_year_of, written_zone
from steelyard._io.cells.readings import read_times
from steelyard._io.cells.spellings import PLACEHOLDERS, seconds_of
from steelyard._io.cells.zones import is_zone
from steelyard._io.types.inference import infer_date_order

_EARLIEST_SERIAL = np.datetime64("1960")


def present_cells(column: Column, source: CellSource) -> list[str | None]:
    """Return a category column's levels as text, with None for a missing or unused one."""
    texts = zip(map(spelled, np.asarray(column.levels)), level_counts(column), strict=True)
    return [
        None if not count or text.lower() in PLACEHOLDERS or text in source.missing else text
        for text, count in texts
    ]


@dataclass(frozen=True)
class DateContract:
    """Reads a column of dates or times, by the order of day and month that training had."""

    date_order: str = ""
    zoned: bool | None = None  # Whether times came with a zone. None if it makes no difference.
    has_times: bool = False
    zone: str = ""  # Whose clock gives the hour and the weekday. Without one, that is UTC's.
    is_unix: bool = False  # Whether a number counts the time since 1970.
    last_year: int = LAST_YEAR  # The latest that a two-digit year can mean.

    @classmethod
    def learn(cls, column: Column, source: CellSource) -> DateContract:
        order = source.form.date_order if source.form else ""
        # dateutil names a zone by the path of its file.
        zone, numbers = column.zone.rpartition("zoneinfo/")[2].removesuffix("')"), column
        if column.kind == "category":
            cells = pl.Series(present_cells(column, source), dtype=pl.String)
            numbers = Column.of_array(cells.cast(pl.Float64, strict=False).to_numpy())
            order = infer_date_order(cells, order)
        contract = cls(order, is_unix=are_unix_times(numbers), last_year=last_year_of(source.name))
        dates, _ = contract._dates(column, source)
        if dates.zoned and column.kind == "category":
            zone = written_zone(cells, order)
        has_times = _has_times(dates)
        return replace(
            contract,
            zoned=dates.zoned if has_times or dates.zoned else None,
            has_times=has_times,
            zone=zone if zone not in ("", "UTC") and is_zone(zone) else "",
        )

    def read(self, column: Column, source: CellSource) -> ReadColumn:
        (dates, lacks_zone), warnings = self._dates(column, source), []
        if dates.missing.all():
            return ReadColumn(dates)
        counted = source.form is not None and source.form.date_order == "serial"
        if counted and dates.values[~dates.missing].max() < _EARLIEST_SERIAL:
            warnings.append(
                source.notice(
                    "early_serial_dates",
                    "holds numbers, which were read as dates that are all before 1960.",
                    "If they count years or something else, write them like 2024-01-31.",
                )
            )
        if dates.zoned and self.zoned is False:
            warnings.append(
                source.notice(
                    "gained_zone",
                    "had no time zone in training, but now has one, so its times were "
                    "converted to UTC.",
                    "If training had local times, take the zone off.",
                )
            )
        if self.has_times and not dates.zoned and not _has_times(dates):
            warnings.append(
                source.notice(
                    "lost_time_of_day",
                    "had times of day in training, but now has only dates, which were taken "
                    "as midnight.",
                    "Keep the times.",
                )
            )
        lost = lacks_zone & bool(self.zoned and (self.has_times or self.zone))
        violations = {"lost_zone": int(np.count_nonzero(lost))}
        return ReadColumn(dates, violations, tuple(warnings), first_fault=first_of(lost))

    def _dates(self, column: Column, source: CellSource) -> tuple[Column, Mask]:
        """Return the times, and which rows have one that no zone ties to UTC."""
        kind = kind_of(column)
        if column.missing.all():
            return all_missing(len(column.values), "datetime64[us]"), ~column.missing
        if kind == "date":
            return column, ~column.missing & (not column.zoned)
        if kind not in ("text", "number"):
            raise source.mistyped("dates", f"{kind}s")
        if self.is_unix and kind == "number" and not source.missing:
            return Column.of_array(_unix_moments(in_seconds(column))), np.zeros_like(column.missing)
        column = column.as_category()
        cells = pl.Series(present_cells(column, source), dtype=pl.String)
        order = (source.form and source.form.date_order) or self.date_order
        counts = cells.cast(pl.Float64, strict=False).to_numpy() if self.is_unix else np.nan
        counted = _unix_moments(np.broadcast_to(counts, len(cells)))
        is_count = ~np.isnat(counted)
        moments, zoned = read_times(
            cells.set(pl.Series(is_count), None), order, source.name, self.last_year
        )
        read = np.where(is_count, counted, moments.to_numpy())
        values = np.append(read, np.datetime64("NaT", "us"))[column.values]
        lacks_zone = np.append((moments.is_not_null() & ~zoned).to_numpy(), False)[column.values]
        return Column("time", values, np.isnat(values), zoned=zoned.any()), lacks_zone


@dataclass(frozen=True)
class TimeOfDayContract:
    """Reads 14:35, 2:35 PM and the like as the time since midnight."""

    def read(self, column: Column, source: CellSource) -> ReadColumn:
        kind = kind_of(column)
        if column.missing.all():
            return ReadColumn(all_missing(len(column.values), "timedelta64[us]"))
        if kind == "duration":
            return ReadColumn(column)
        if kind == "date":  # A spreadsheet gives a time of day some date.
            return ReadColumn(Column.of_array(_since_midnight(column.values), column.missing))
        if kind != "text":
            raise source.mistyped("times of day", f"{kind}s")
        cells = present_cells(column, source)
        seconds = [np.nan if cell is None else seconds_of(cell) for cell in cells]
        if None in seconds:
            raise source.mistyped(
                "times of day", f"text such as {shown(cells[seconds.index(None)])}"
            )
        ticks = (np.array([*seconds, np.nan]) * 1e6).round().astype("timedelta64[us]")
        return ReadColumn(Column.of_array(ticks[column.values]))


def zone_of(contract: object) -> str:
    return contract.zone if isinstance(contract, DateContract) else ""


def are_unix_times(column: Column) -> bool:
    """Say whether numbers are of the size of Unix times from 1980 to 2100, in seconds or finer."""
    if column.kind not in ("integer", "float") or column.missing.all():
        return False
    usual = np.median(column.values[~column.missing].astype(np.float64))
    return any(3.15e8 <= usual / 1000**power < 4.1e9 for power in range(4))


def are_compact_dates(column: Column, share: float = 1.0) -> bool:
    """Say whether at least a `share` of the distinct numbers are dates written like 20240131."""
    values = column.values[~column.missing]
    if not len(values) or not 19_000_101 <= np.median(values) <= 21_001_231:
        return False
    cells = pl.Series(list(map(spelled, np.unique(values))), dtype=pl.String)
    dates = dates_from_numbers(cells.set(cells.str.len_bytes() != 8, None))
    return dates.count() >= share * len(cells)


def _unix_moments(counts: Floats) -> Array:
    """Convert Unix times. Each one's own size says whether it is in seconds, ms, µs or ns."""
    power = np.searchsorted([1e11, 1e14, 1e17], np.abs(counts), side="right")
    ticks = counts * np.array([1e6, 1e3, 1, 1])[power] / np.array([1, 1, 1, 1e3])[power]
    return np.where(np.abs(ticks) < 1e18, ticks.round(), np.nan).astype("m8[us]").view("M8[us]")


def _since_midnight(moments: Array) -> Array:
    return moments - moments.astype("datetime64[D]")


def _has_times(dates: Column) -> bool:
    return bool(_since_midnight(dates.values[~dates.missing]).astype(np.int64).any())

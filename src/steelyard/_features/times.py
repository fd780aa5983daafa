"""The contracts of dates and of times of day."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from steelyard._core.arrays import Array
from steelyard._core.tables import Column
from steelyard._core.words import shown
from steelyard._features.categories import spelled
from steelyard._features.contract import CellSource, ReadColumn, all_missing, kind_of, level_counts
from steelyard._io.cells.column_format import ColumnFormat
from steelyard._io.cells.dates import SERIALS_OF_RECENT_DATES
from steelyard._io.cells.parsing import parse_column
from steelyard._io.cells.spellings import PLACEHOLDERS
from steelyard._io.types.inference import infer_format

_EARLIEST_SERIAL = np.datetime64("1960")
_CLOCK = re.compile(r"(\d{1,2}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?", re.IGNORECASE)


def present_cells(column: Column, source: CellSource) -> list[str | None]:
    """The levels of a category column as text; None for one that means missing, or is in no row."""
    texts = zip(map(spelled, np.asarray(column.levels)), level_counts(column), strict=True)
    return [
        None if not count or text.lower() in PLACEHOLDERS or text in source.missing else text
        for text, count in texts
    ]


@dataclass(frozen=True)
class DateContract:
    date_order: str = ""
    zoned: bool | None = None  # Whether times came with a zone. None if it makes no difference.
    has_times: bool = False

    @classmethod
    def learn(cls, column: Column, source: CellSource) -> DateContract:
        dates, form = cls()._dates(column, source)
        has_times = _has_times(dates)
        return cls(form.date_order, dates.zoned if has_times or dates.zoned else None, has_times)

    def read(self, column: Column, source: CellSource) -> ReadColumn:
        dates, warnings = self._dates(column, source)[0], []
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
        if self.zoned and not dates.zoned:
            warnings.append(
                source.notice(
                    "lost_zone",
                    "had a time zone in training, but now has none, so its times were taken as "
                    "UTC.",
                    "If they are local, give them their zone.",
                )
            )
        elif dates.zoned and self.zoned is False:
            warnings.append(
                source.notice(
                    "gained_zone",
                    "had no time zone in training, but now has one, so its times were "
                    "converted to UTC.",
                    "If training had local times, take the zone off.",
                )
            )
        if self.has_times and not _has_times(dates):
            warnings.append(
                source.notice(
                    "lost_time_of_day",
                    "had times of day in training, but now has only dates, which were taken "
                    "as midnight.",
                    "Keep the times.",
                )
            )
        return ReadColumn(dates, notices=tuple(warnings))

    def _dates(self, column: Column, source: CellSource) -> tuple[Column, ColumnFormat]:
        form, kind = source.form or ColumnFormat(), kind_of(column)
        if column.missing.all():
            return all_missing(len(column.values), "datetime64[us]"), form
        if kind == "date":
            return column, form
        if kind not in ("text", "number"):
            raise source.mistyped("dates", f"{kind}s")
        column = column.as_category()
        cells = pl.Series(present_cells(column, source), dtype=pl.String)
        found = infer_format(cells, "datetime", self.date_order)
        # A bare number may count days, seconds or years. Only some sizes say which.
        if found is None or (found.date_order == "serial" and not _are_plainly_dates(cells)):
            raise source.error(
                "unreadable_dates",
                f"should hold dates, but values such as {shown(_example(cells))} cannot be read "
                "as dates in just one way.",
                "Convert it to dates, or write them like 2024-01-31.",
            )
        moments = parse_column(cells, found).dt.replace_time_zone(None).to_numpy()
        values = np.append(moments, np.datetime64("NaT", "us"))[column.values]
        return Column("time", values, np.isnat(values), zoned=found.zone is not None), found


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


def seconds_of(text: str) -> float | None:
    """Since midnight, if this is a time of day."""
    if (found := _CLOCK.fullmatch(text)) is None:
        return None
    hour, half = int(found[1]), (found[4] or "").lower()
    if hour > (12 if half else 24):
        return None
    if half:
        hour = hour % 12 + (12 if half == "pm" else 0)
    return 3600 * hour + 60 * int(found[2]) + float(found[3] or 0)


def _since_midnight(moments: Array) -> Array:
    return moments - moments.astype("datetime64[D]")


def _has_times(dates: Column) -> bool:
    return bool(_since_midnight(dates.values[~dates.missing]).astype(np.int64).any())


def _are_plainly_dates(cells: pl.Series) -> bool:
    """Like 20240131, or a spreadsheet's count of days in our own times."""
    serials = cells.cast(pl.Float64, strict=False).is_between(*SERIALS_OF_RECENT_DATES)
    return bool(cells.str.contains("^[12][0-9]{7}$").all() or serials.all())


def _example(cells: pl.Series) -> str:
    wordy = cells.filter(~cells.str.contains(r"\d"))
    return str((wordy if len(wordy) else cells.drop_nulls())[0])

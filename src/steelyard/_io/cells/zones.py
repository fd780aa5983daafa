"""Time zones: their offsets from UTC, and which of them a column's written offsets follow."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from steelyard._core.arrays import Array, Floats

_DAY, _YEAR_2100 = 86_400, 4_102_444_800
# One zone for each common rule of daylight saving, the more populous first.
_SEASONAL_ZONES = (
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "Australia/Sydney", "Pacific/Auckland"),
    *("Africa/Cairo", "Asia/Jerusalem", "America/Santiago", "America/Sao_Paulo", "Asia/Tehran"),
    *("America/Mexico_City", "America/Halifax", "America/Anchorage", "America/St_Johns"),
    *("Australia/Adelaide", "Atlantic/Azores", "Africa/Casablanca", "America/Asuncion"),
)


def _offsets_at(seconds: Array, zone: str) -> Array:
    moments = pl.Series(seconds * 1000).cast(pl.Datetime("ms", "UTC"))
    clock = moments.dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return clock.dt.epoch("s").to_numpy() - seconds


def is_zone(name: str) -> bool:
    try:
        _offsets_at(np.zeros(1, np.int64), name)
    except pl.exceptions.PolarsError:
        return False
    return True


@lru_cache(maxsize=32)
def clock_changes(zone: str) -> tuple[Floats, Floats]:
    """Return when a zone's clocks change from 1970 to 2099, and its offsets before and after each.

    Both are in seconds. Scoring and the exports all read this one table.
    """
    days = np.arange(0, _YEAR_2100, _DAY, dtype=np.int64)
    offsets = _offsets_at(days, zone)
    changed = np.flatnonzero(np.diff(offsets))
    before, after = days[changed], days[changed + 1]
    while (after - before > 1).any():
        middle = (before + after) // 2
        same = _offsets_at(middle, zone) == offsets[changed]
        before, after = np.where(same, middle, before), np.where(same, after, middle)
    return after.astype(float), np.append(offsets[0], offsets[changed + 1]).astype(float)


def on_the_clock(seconds: Any, zone: str) -> Any:
    """Move seconds since 1970 from UTC to a zone's clock. Without a zone they stay in UTC."""
    if not zone:
        return seconds
    changes, offsets = clock_changes(zone)
    return seconds + offsets[np.searchsorted(changes, seconds, side="right")]


def zone_with(seconds: Array, offsets: Array) -> str:
    """Return a zone that has these offsets at these times, if they show a change of the clocks."""
    if len(np.unique(offsets)) < 2:
        return ""
    fitting = (z for z in _SEASONAL_ZONES if np.array_equal(_offsets_at(seconds, z), offsets))
    return next(fitting, "")

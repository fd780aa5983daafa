"""Spans of time: reading one from a user, and choosing those that suit a table."""

from __future__ import annotations

import datetime as dt
import math
import re
from numbers import Real
from typing import Any

import numpy as np

from steelyard._evaluation.periods import DAY
from steelyard.exceptions import InvalidParameterError

_MINUTE, HOUR = 60, 3600
_UNITS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("min", "minute"), _MINUTE),
    **dict.fromkeys(("h", "hr", "hour"), HOUR),
    **dict.fromkeys(("d", "day"), DAY),
    **dict.fromkeys(("w", "week"), 7 * DAY),
}
_LADDER: tuple[float, ...] = (1, 10, _MINUTE, 10 * _MINUTE, HOUR, 4 * HOUR, DAY)
_LADDER += tuple(days * DAY for days in (7, 30, 90, 365, 1095))
_MAX_WINDOWS = 5
_LONGEST_SHARE = 0.8


def read_duration(value: Any, name: str, *, dated: bool) -> float:
    """Read a duration, in seconds if the times are dates and otherwise in their own unit."""
    amount, unit = math.nan, None
    if isinstance(value, np.timedelta64 | dt.timedelta):
        amount, unit = float(np.timedelta64(value) / np.timedelta64(1, "s")), 1
    elif isinstance(value, Real):
        amount = float(value)
    elif found := re.fullmatch(r"(\d+\.?\d*|\.\d+) ?([a-z]*)", str(value).strip().lower()):
        word = found[2]
        unit = _UNITS.get(word) or (_UNITS.get(word.removesuffix("s")) if len(word) > 2 else None)
        amount = float(found[1]) if unit or not word else math.nan
    if amount == 0 or (0 < amount < math.inf and dated == (unit is not None)):
        return amount * (unit or 1)
    forms = (
        "a duration such as '7d', '4h' or '30min'"
        if dated
        else "a number of 0 or more in the unit of the time column, which holds numbers"
    )
    raise InvalidParameterError(f"{name} must be {forms}, but is {value!r}.")


def has_unit(duration: Any) -> bool:
    return (
        isinstance(duration, np.timedelta64 | dt.timedelta) or str(duration).strip()[-1:].isalpha()
    )


def in_words(duration: float, *, dated: bool) -> str:
    if not dated:
        return f"{duration:g}"
    size, unit = unit_for(duration)
    return f"{duration / size:.4g}{unit}"


def unit_for(seconds: float) -> tuple[int, str]:
    """Return the seconds and the name of the largest unit of time that fits."""
    units = (DAY, "d"), (HOUR, "h"), (_MINUTE, "min")
    return next((unit for unit in units if seconds >= unit[0]), (1, "s"))


def windows_for(usual_gap: float, span: float, *, dated: bool) -> tuple[float, ...]:
    """Choose look-back windows, from about the usual gap between events to most of `span`."""
    if not span > 0:
        return (float(DAY if dated else 1),)
    top = math.ceil(math.log(span, 4))
    ladder = _LADDER if dated else tuple(4.0**power for power in range(top - 16, top + 1))
    fitting = [window for window in ladder if window <= _LONGEST_SHARE * span] or [span]
    useful = [window for window in fitting if window >= usual_gap]
    useful = useful if len(useful) >= 3 else fitting[-3:]
    picked = np.linspace(0, len(useful) - 1, min(len(useful), _MAX_WINDOWS)).astype(int)
    return tuple(float(useful[place]) for place in picked)

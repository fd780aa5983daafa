"""Values as a person would write them."""

from __future__ import annotations

import math

import numpy as np

from steelyard._evaluation.periods import DAY
from steelyard._features.durations import unit_for
from steelyard._features.fields import Field

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def value_words(field: Field, value: float, digits: int = 15, *, is_duration: bool = False) -> str:
    """Format a value that is no category. Dates are seconds since 1970, and durations seconds."""
    if field.kind == "date":
        return date_words(value)
    if field.kind == "time of day":
        return clock_words(value)
    if field.kind == "duration" or is_duration:
        return duration_words(value, digits)
    if field.kind == "boolean" and value in (0, 1):
        return "true" if value else "false"
    if getattr(field.contract, "unit", "") == "%":
        return number_words(100 * value, min(digits, 14)) + "%"
    text = number_words(value, digits)
    return text.replace(",", "") if field.holds_years and value < 3000 else text


def number_words(value: float, digits: int = 15) -> str:
    """Format a number to some significant digits, without rounding away its whole part."""
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value + 0.0:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def duration_words(seconds: float, digits: int = 15) -> str:
    size, unit = unit_for(abs(seconds))
    return number_words(seconds / size, digits) + unit


def date_words(seconds: float) -> str:
    """Format seconds since 1970 as a date."""
    moment = np.datetime64(math.floor(np.clip(seconds, -1e15, 1e15)), "s")
    return str(moment).replace("T", " ").removesuffix(":00").removesuffix(" 00:00")


def clock_words(seconds: float) -> str:
    """Format seconds since midnight as a time of day."""
    hours, minutes = divmod(int(min(seconds, DAY)) // 60, 60)
    return f"{hours:02}:{minutes:02}"

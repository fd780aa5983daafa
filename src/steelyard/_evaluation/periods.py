"""Calendar periods: reading one from a user, and finding the one that holds each time."""

from __future__ import annotations

import datetime as dt
import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard.exceptions import InvalidParameterError

DAY = 86_400
MAX_PERIODS = 1000
_DAYS = {"day": 1, "week": 7, "month": 365.25 / 12}
_WORDS: dict[str, tuple[int, Any]] = {
    **dict.fromkeys(("d", "day", "days", "daily"), (1, "day")),
    **dict.fromkeys(("w", "week", "weeks", "weekly"), (1, "week")),
    **dict.fromkeys(("m", "mo", "month", "months", "monthly"), (1, "month")),
    **dict.fromkeys(("q", "quarter", "quarters", "quarterly"), (3, "month")),
    **dict.fromkeys(("y", "year", "years", "yearly"), (12, "month")),
}
_FIRST_MONDAY = 4 * DAY  # 1970 began on a Thursday.


@dataclass(frozen=True)
class Period:
    """Some calendar days, weeks or months. Without a unit, a step of times that are plain numbers.

    Dates are seconds since 1970 on the local clock. Periods are counted from 1970 too, so a row's
    period depends on no other row. Weeks begin on Monday, and three months make a quarter.
    """

    count: float
    unit: Literal["day", "week", "month"] | None

    @classmethod
    def read(cls, value: Any, name: str = "period", *, dated: bool = True) -> Period:
        text = str(value).strip().lower()
        if isinstance(value, dt.timedelta | np.timedelta64):
            text = f"{np.timedelta64(value) / np.timedelta64(1, 'D'):g}d"
        if not dated and re.fullmatch(r"\d{1,15}(\.\d+)?", text) and float(text) > 0:
            return cls(float(text), None)
        found = re.fullmatch(r"([1-9]\d{0,3})? ?([a-z]+)", text)
        if dated and found and found[2] in _WORDS:
            size, unit = _WORDS[found[2]]
            return cls(int(found[1] or 1) * size, unit)
        forms = (
            "whole days, weeks or months, such as '1d', '1w' or '1mo'"
            if dated
            else "a number above 0 in the unit of the time column, which holds numbers and no dates"
        )
        raise InvalidParameterError(f"{name} must be {forms}, but is {value!r}.", code="bad_period")

    @property
    def days(self) -> float:
        """The mean length in days."""
        assert self.unit is not None
        return self.count * _DAYS[self.unit]

    @property
    def length(self) -> float:
        """The mean length, in the unit of the times."""
        return self.count if self.unit is None else self.days * DAY

    def number_of(self, times: Floats) -> Indices:
        """Return the number of the period that holds each time. None may be missing."""
        if self.unit == "month":
            months = ONE_DAY.number_of(times).astype("datetime64[D]").astype("datetime64[M]")
            return months.astype(np.intp) // int(self.count)
        return np.floor((times - self._origin) / self.length).astype(np.intp)

    def start_of(self, number: int) -> float:
        if self.unit == "month":
            month = np.datetime64(int(number * self.count), "M")
            return float(month.astype("datetime64[s]").astype(np.int64))
        return float(self._origin + number * self.length)

    def name_of(self, number: int) -> str:
        """Name a period by its start, such as 2024-01-29."""
        start = self.start_of(number)
        if self.unit is None:
            return f"{start:.12g}"
        return str(np.datetime64(int(start // DAY), "D"))

    @staticmethod
    def require_few(n_periods: int) -> None:
        if n_periods > MAX_PERIODS:
            raise InvalidParameterError(
                f"The rows fall in {n_periods:,} periods, and the limit is {MAX_PERIODS:,}.",
                code="many_periods",
                remedy="Choose a longer period.",
            )

    @property
    def _origin(self) -> int:
        return _FIRST_MONDAY if self.unit == "week" else 0

    def __str__(self) -> str:
        if self.unit is None:
            return f"period of {self.count:g}"
        return self.unit if self.count == 1 else f"{self.count:g} {self.unit}s"


ONE_DAY = Period(1, "day")

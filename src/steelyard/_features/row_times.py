"""The times of rows for reports by day or by period, whether or not a model learns from them."""

from __future__ import annotations

import datetime as dt
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._core.tables import Column
from steelyard._evaluation.validation.row_values import in_seconds
from steelyard._features.contract import CellSource
from steelyard._features.durations import read_duration
from steelyard._features.fields import Field
from steelyard._features.schema_learning import ColumnOptions, learn_time
from steelyard._features.times import zone_of
from steelyard._io.cells.zones import on_the_clock
from steelyard.exceptions import InvalidParameterError


@dataclass(frozen=True, eq=False)
class RowTimes:
    """Each row's time: seconds since 1970 if they are `dated`, else a number. NaN is missing."""

    values: Floats
    dated: bool
    zone: str = ""  # Whose clock says where a day begins.

    @classmethod
    def read(cls, name: str, column: Column, label_delay: Any = None) -> RowTimes:
        """Read a column as `fit` reads its time. A delay's unit says if numbers are dates."""
        delay = None if label_delay == "0" else label_delay
        options = ColumnOptions(label_delay=delay)
        return cls.of(*learn_time(name, column, CellSource.of(name, 0), None, options))

    @classmethod
    def of(cls, field: Field, column: Column) -> RowTimes:
        """Take the times of a column that a schema has read."""
        return cls(in_seconds(column), column.kind == "time", zone_of(field.contract))

    @property
    def local(self) -> Floats:
        return on_the_clock(self.values, self.zone)

    @property
    def dates(self) -> Floats | None:
        return self.local if self.dated else None

    def take(self, rows: Indices | Mask) -> RowTimes:
        return replace(self, values=self.values[rows])

    def too_young(self, label_delay: Any, as_of: Any) -> Mask:
        """Say which rows cannot have a final label at `as_of`, which is by default now."""
        delay = read_duration(label_delay or 0, "label_delay", dated=self.dated)
        if as_of is None and not (delay and self.dated):
            return np.zeros(len(self.values), dtype=bool)
        return self.local + delay > self.moment(as_of)

    def moment(self, as_of: Any) -> float:
        """Read a user's date, or else take the present, as a time on the rows' clock."""
        if as_of is None:
            return float(on_the_clock(time.time(), self.zone))
        try:
            if not self.dated and np.isfinite(number := float(as_of)):
                return number
            moment = dt.datetime.fromisoformat(str(as_of).strip())
        except (TypeError, ValueError):
            moment = None
        if moment is None or not self.dated:
            form = "a date such as 2024-03-31" if self.dated else "a number, as the times are"
            raise InvalidParameterError(
                f"{as_of!r} is no time that the rows can be compared with. Give {form}.",
                code="bad_date",
            )
        if moment.tzinfo is None:
            return moment.replace(tzinfo=dt.UTC).timestamp()
        return float(on_the_clock(moment.timestamp(), self.zone))

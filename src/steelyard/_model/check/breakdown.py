"""A check's rows by day, by period and by subgroup, in sums that add up over a table's parts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from steelyard._core.arrays import Indices, Mask
from steelyard._core.tables import Column, Table
from steelyard._evaluation.evaluate import Totals
from steelyard._evaluation.impact import ImpactSums
from steelyard._evaluation.periods import Period
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.subgroups import MISSING, Grouping
from steelyard._evaluation.validation.row_values import as_column
from steelyard._features.row_times import RowTimes
from steelyard._features.schema import Reading, look_for, names_of
from steelyard._features.times import zone_of
from steelyard._io.names import find_column
from steelyard._model.check.slices import rows_of
from steelyard._model.model import Model
from steelyard.exceptions import DataError, Remedy, SteelyardError

BY_PERIOD = "period"
_UNDATED = 2**62  # The number of the period of rows without a time. It sorts last.


@dataclass(frozen=True)
class Slicing:
    """How a user asks for a check's rows to be dated and split."""

    groupings: Sequence[Grouping] = ()
    period: Any = None
    as_of: Any = None
    time: Any = None  # A column's name or a vector. By default, the column that dated the fit.

    @property
    def needs_times(self) -> bool:
        return any(given is not None for given in (self.period, self.as_of, self.time))

    def time_column(self, model: Model, columns: Sequence[str]) -> str | None:
        """Return the column that dates the rows, or refuse if it is needed and there is none."""
        if self.time is not None:
            return find_column(self.time, columns) if isinstance(self.time, str) else None
        usual = dating_column(model)
        if (found := look_for(usual, columns)) is None and self.needs_times:
            cause = f"the table lacks {usual!r}" if usual else "no column dated the fit's rows"
            raise DataError(
                f"A period or an as-of date needs each row's time, but {cause}.",
                code="no_time",
                remedy=Remedy("Name the column with time.", "Name the column with --time COL."),
            )
        return found

    def times_of(self, model: Model, reading: Reading, table: Table) -> RowTimes | None:
        """Return the rows' times. Unless they were asked for, unreadable ones are left out."""
        schema, delay = model.schema, label_delay_of(model)
        if self.time is not None and not isinstance(self.time, str):
            return RowTimes.read("time", as_column("time", self.time, table.n_rows), delay)
        own = {schema.name_of(j): j for j in schema.needed}
        name = self.time or dating_column(model)
        if (j := own.get(look_for(name, list(own)) or "")) is not None:  # It has been read already.
            field, history = schema.fields[j], schema.history
            if history and j == history.time and reading.events is not None:
                return RowTimes(reading.events.time, history.dated, zone_of(field.contract))
            if field.is_feature and field.kind == "date":
                return RowTimes.of(field, reading.table.column(schema.features.index(j)))
        names = names_of(table) or [f"column {j}" for j in range(table.n_columns)]
        if (name := self.time_column(model, names)) is None:
            return None
        column: Column = table.column(names.index(name))
        try:
            return None if column.missing.all() else RowTimes.read(name, column, delay)
        except SteelyardError:
            if self.needs_times:
                raise
        return None


def dating_column(model: Model) -> str | None:
    history = model.schema.history
    return model.schema.name_of(history.time) if history else model.summary.split.dated_by


def label_delay_of(model: Model) -> str | None:
    if (history := model.schema.history) and history.label_delay:
        return f"{history.label_delay:f}{'s' * history.dated}"
    return model.summary.split.label_delay


def without_young_labels(
    model: Model, scored: Scored, times: RowTimes | None, as_of: Any
) -> tuple[Scored, Mask]:
    """Unlabel the rows that are younger than the label delay, and say which they are."""
    if times is None:
        return scored, np.zeros(len(scored), dtype=bool)
    is_young = times.too_young(label_delay_of(model), as_of)
    labels = np.where(is_young, -1, scored.row_labels)
    return replace(scored, labels=labels), is_young


@dataclass(frozen=True, eq=False)
class Breakdown:
    """The totals of every slice and every day, and the slices of the rows that are kept."""

    groupings: tuple[Grouping, ...]  # Only their names count.
    period: Period | None
    totals: dict[
        tuple[int, int], Totals
    ]  # By the grouping's place (the period's is last) and code.
    codes: Indices  # (row, grouping)
    impact: ImpactSums | None
    has_times: bool

    @classmethod
    def of(
        cls,
        model: Model,
        scored: Scored,
        entities: Indices,
        slicing: Slicing,
        times: RowTimes | None,
    ) -> Breakdown:
        codes, period, totals = [own.codes for own in slicing.groupings], None, {}
        if slicing.period is not None:
            codes.append(np.full(len(scored), _UNDATED))
            if times is not None:
                period, local = Period.read(slicing.period, dated=times.dated), times.local
                is_dated = np.isfinite(local)
                codes[-1][is_dated] = period.number_of(local[is_dated])
        for place, own in enumerate(codes):
            distinct = np.unique(own)
            if place == len(slicing.groupings):
                Period.require_few(len(distinct))
            elif not slicing.groupings[place].names:
                continue
            for code, rows in zip(distinct.tolist(), _rows_of(own, distinct), strict=True):
                totals[place, code] = Totals.of(scored.take(rows), model.goal, model.positive)
        impact = None
        if model.positive is not None:
            dated = replace(scored, times=None if times is None else times.dates)
            impact = ImpactSums.of(dated, model.goal, model.positive, entities)
        names = tuple(own.take(np.arange(0)) for own in slicing.groupings)
        by_row = np.array(codes, np.intp).reshape(len(codes), len(scored)).T
        return cls(names, period, totals, by_row, impact, times is not None)

    def sampled(self, rows: Indices) -> Breakdown:
        if len(rows) == len(self.codes):
            return self
        return replace(self, codes=self.codes[rows], impact=self.impact and self.impact.thinned())

    @classmethod
    def joined(cls, parts: Sequence[Breakdown]) -> Breakdown:
        totals: dict[tuple[int, int], Totals] = {}
        for key, own in (item for part in parts for item in part.totals.items()):
            totals[key] = totals[key] + own if key in totals else own
        impacts = [part.impact for part in parts if part.impact is not None]
        return cls(
            parts[0].groupings,
            next((part.period for part in parts if part.period), None),
            totals,
            np.concatenate([part.codes for part in parts]),
            reduce(add, impacts) if impacts else None,
            any(part.has_times for part in parts),
        )

    def families(self) -> Iterator[tuple[str, bool, list[tuple[str, Totals, Indices]]]]:
        """Yield each grouping's name, whether it is the period, and its slices with their rows."""
        for place, own in enumerate(self.codes.T):
            codes = sorted(code for at, code in self.totals if at == place)
            if is_period := place == len(self.groupings):
                if (period := self.period) is None:
                    raise DataError("No row has a time, so none is in a period.", code="no_time")
                Period.require_few(len(codes))
                names = [MISSING if c == _UNDATED else period.name_of(c) for c in codes]
            else:
                names = [self.groupings[place].names[code] for code in codes]
            each = zip(names, codes, _rows_of(own, np.array(codes)) if codes else [], strict=True)
            slices = [(name, self.totals[place, code], rows) for name, code, rows in each]
            by = BY_PERIOD if is_period else self.groupings[place].column
            yield by, is_period, [own for own in slices if own[1].weight]


def _rows_of(codes: Indices, distinct: Indices) -> list[Indices]:
    return rows_of(np.searchsorted(distinct, codes), len(distinct))

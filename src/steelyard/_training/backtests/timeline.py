"""A table in the order of time: what was known at a moment, for a fit and for scoring."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices, Mask
from steelyard._core.tables import Column, take_rows
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.stats.confusion import ratio
from steelyard._evaluation.validation.row_values import (
    as_column,
    known_codes,
    read_weights,
    require_times,
)
from steelyard._features.events import Events
from steelyard._features.preparing import Training
from steelyard._features.raw import dense_table
from steelyard._features.records import read_past
from steelyard._features.row_times import RowTimes
from steelyard._features.schema import Schema
from steelyard._features.schema_learning import ColumnOptions, positions_of
from steelyard._features.weight_columns import row_weights
from steelyard._model.check.labels import entity_keys
from steelyard._model.model import Model
from steelyard._model.scorer import Scorer

_BY_ROW = ("X", "y", "sample_weight", "groups", "left_out")


@dataclass(frozen=True, eq=False)
class Timeline:
    """The arguments of a fit on the whole table, from which those of earlier fits are cut."""

    given: Training
    times: RowTimes
    classes: Column
    weights: Floats | None  # For metrics, so they count any rows that a sample left out.
    is_labelled: Mask  # A label that is still younger than the delay does not count.

    @classmethod
    def read(cls, given: Training, options: ColumnOptions, as_of: Any) -> Timeline:
        table, label_delay = dense_table(given.X), options.label_delay
        if isinstance(given.time, str):
            name, column = given.time, table.column(positions_of(table, given.time, "time")[0])
        else:
            name, column = "time", as_column("time", given.time, table.n_rows)
        times = RowTimes.read(name, column, label_delay)
        require_times(Column.of_array(times.values))
        if given.groups is not None:
            as_column("groups", given.groups, table.n_rows)
        classes = as_column("y", given.y, table.n_rows).as_category()
        is_labelled = ~classes.missing & ~times.too_young(label_delay, as_of)
        # Rows without a label must not count as a class that a sample kept whole.
        commonest = np.bincount(classes.values, ~classes.missing, minlength=1).argmax()
        codes = np.where(classes.missing, commonest, classes.values)
        weights = read_weights(given.sample_weight, table.n_rows)
        _, weights = row_weights(table, codes, weights, options)
        line = cls(given, times, classes, weights, is_labelled)
        if given.class_sizes is None:
            return line
        rates = line._rows_per_drawn_row[classes.values]
        return replace(line, weights=rates if line.weights is None else rates * line.weights)

    @cached_property
    def _rows_per_drawn_row(self) -> Floats:
        sizes, drawn = self.given.class_sizes or {}, self.class_sizes(~self.classes.missing)
        return np.array([sizes[label] / drawn[label] for label in self._labels])

    @property
    def _labels(self) -> list[Any]:
        return np.asarray(self.classes.levels).tolist()

    def class_sizes(self, rows: Mask) -> Counter[Any]:
        counts = np.bincount(self.classes.values[rows], minlength=len(self._labels))
        return Counter(dict(zip(self._labels, counts.tolist(), strict=True)))

    def training(self, rows: Mask, *, has_entities: bool) -> Training:
        """Return the arguments of a fit on these rows. Other rows up to the last are their past."""
        given, kept = self.given, np.flatnonzero(rows)
        names = _BY_ROW if isinstance(given.time, str) else (*_BY_ROW, "time")
        cut = {n: take_rows(own, kept) for n in names if (own := getattr(given, n)) is not None}
        if has_entities:
            end = self.times.values[rows].max()
            cut["history"] = partial(self._events, ~rows & (self.times.values <= end), end)
        if given.class_sizes is not None:
            pairs = zip(self.class_sizes(rows).items(), self._rows_per_drawn_row, strict=True)
            cut["class_sizes"] = {label: round(n * rate) for (label, n), rate in pairs if n}
        return replace(given, **cut)

    def score(self, model: Model, rows: Indices, n_jobs: int | None) -> tuple[Scored, Indices]:
        """Score one period, with all earlier rows as its past. Return its entities' keys too."""
        X, times, past = take_rows(self.given.X, rows), self.times.take(rows), None
        if model.schema.history is not None:
            earlier = self.times.values < times.values.min()
            past = self._events(earlier, times.values.max(), model.schema, model.labels)
        scorer = Scorer(model, n_jobs, past, refuses=False)
        labels = self._codes(rows, model.labels)
        reading = scorer.read(X, labels, self.given.formats)
        scored = scorer.score(
            X, reading, labels, None if self.weights is None else self.weights[rows]
        )
        refusals = tuple(notice for notice in scorer.notices(reading) if notice.refusing)
        keys = entity_keys(model.schema, reading.events, len(rows))
        return replace(scored, times=times.dates, notices=refusals), keys

    def at_prevalence(self, scored: Scored, model: Model) -> Scored:
        """Weight the classes to their stated shares. Such a sample tells no day's real count."""
        rows = np.flatnonzero(self.is_labelled)
        codes = model.own_codes(self._codes(rows, model.labels))
        weights = np.ones(len(rows)) if self.weights is None else self.weights[rows]
        totals = np.bincount(codes[codes >= 0], weights[codes >= 0], len(model.prior))
        factors = np.append(ratio(model.prior * totals.sum(), totals), 1)  # 1 without a label.
        return replace(scored, weights=scored.row_weights * factors[scored.row_labels], times=None)

    def _codes(self, rows: Indices, classes: Array) -> Indices:
        codes = known_codes(take_rows(self.given.y, rows), classes, len(rows))
        return np.where(self.is_labelled[rows], codes, -1)

    def _events(
        self, rows: Mask, end: float, schema: Schema, classes: Array | None
    ) -> Events | None:
        """Return the events of these rows, and those of the user's history up to `end`."""
        known = read_past(schema, self.given.history, classes)
        known = known and known.take(known.time <= end)
        if not len(kept := np.flatnonzero(rows)):
            return known or None
        codes = None if classes is None else self._codes(kept, classes)
        own = schema.events(take_rows(self.given.X, kept), codes, self.given.formats)
        return own.joined_with(known) if known else own

"""The only way from rows to probabilities and decisions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.kernels.forest import compiled_loops, load_bitmap_loop
from steelyard._core.refusals import refuse_or_note, unaccepted
from steelyard._core.tables import Table, as_table, collected
from steelyard._evaluation.decisions.costs import cost_per_row
from steelyard._evaluation.decisions.rules import TieSplittingRule
from steelyard._evaluation.decisions.tie_breaking import Cells, TieBreaker, cells_at
from steelyard._evaluation.scored import Scored, apply_rule
from steelyard._features.events import Events
from steelyard._features.far_values import far_values, notes_by_row
from steelyard._features.history_checks import history_notices
from steelyard._features.quick_cells import Unusual
from steelyard._features.quick_rows import QuickEncoder
from steelyard._features.records import (
    Record,
    keys_of,
    naming_the_row,
    read_past_records,
    read_record_columns,
    read_records,
    table_of,
)
from steelyard._features.schema import Formats, Reading
from steelyard._features.violations import ContractViolations
from steelyard._io.cells.spellings import name_key
from steelyard._model.arrays import Oblique, Trees
from steelyard._model.model import Model
from steelyard._model.raw_rows import rows_like
from steelyard._model.sources import FittedEstimator, ScoreColumn
from steelyard.exceptions import Notice


class StoredPast(ABC):
    """A history that is too large to hand over, and is asked for the events that rows need."""

    @abstractmethod
    def _past_of(self, model: Model, own: Events) -> tuple[Events, list[Notice]]:
        """Return the events of these rows' entities, and what the history as a whole lacks."""


class PendingRows(NamedTuple):
    """Rows that have been read, and wait for their past."""

    events: Events
    score: Callable[[Events], tuple[Scored, Table | None]]  # Also the inputs, if they are kept.


class Scorer:
    """Scores and decides rows with a model, given what came before them.

    What came before is `past`, the earlier events of a model with entities, and `ties_before`, the
    number of earlier rows that were tied at a budget's threshold. That is None if each call is a
    whole table, and a number if it is one part of a table. A scorer never changes, so threads may
    share it.

    It refuses rows that it would get wrong, unless their changed columns are `accepted` or, for a
    missing history, the user has said that there `is_no_past`. A scorer for a check never
    `refuses`, and returns the refusing notices with the others.
    """

    def __init__(
        self,
        model: Model,
        n_jobs: int | None = 1,
        past: Events | None = None,
        ties_before: int | None = None,
        *,
        accepted: frozenset[str] = frozenset(),
        is_no_past: bool = False,
        refuses: bool = True,
    ) -> None:
        self.model, self.n_jobs, self.past, self.ties_before = model, n_jobs, past, ties_before
        self.accepted, self.is_no_past, self.refuses = accepted, is_no_past, refuses
        self.store: StoredPast | None = None  # It takes the place of `past`.
        self._prepared: dict[str, QuickEncoder | None] = {}  # Copies share it.
        self.cost_columns: list[str] = list(dict.fromkeys(getattr(model.goal, "_columns", ())))

    def with_history(self, history: Any) -> Scorer:
        """Return a scorer whose past is a user's `history`. An empty one says there is none yet."""
        if history is None:
            return self
        if isinstance(history, StoredPast):
            return self.changed(store=history)
        model, past = self.model, None
        if not isinstance(history, list | tuple) or history:
            past = read_past_records(model.schema, history, model.labels, model.origin.target)
        return self.changed(past=past, is_no_past=past is None)

    def accepting(self, accept: Any) -> Scorer:
        """Return a scorer that also takes the columns of a user's `accept` as they are."""
        if accept is None:
            return self
        return self.changed(accepted=self.accepted | self.model.schema.accepted(accept))

    def watching(self, columns: Table | Sequence[str] | None) -> Scorer:
        """Return a scorer that also reads those of `columns` that the model watches for drift.

        No change in them is refused, since they do not bear on the scores.
        """
        schema = self.model.schema
        if not schema.watched:
            return self
        names = {schema.fields[j].name or str(j) for j in schema.watched}
        model = replace(self.model, schema=schema.watching(columns))
        return self.changed(model=model, accepted=self.accepted | names)

    def changed(self, **settings: Any) -> Scorer:
        """Return a copy with other settings. It shares what this one has prepared."""
        other = copy(self)
        vars(other).update(settings)
        return other

    def read(
        self, X: Any, labels: Indices | None = None, formats: Formats | None = None, start: int = 0
    ) -> Reading:
        """Read a table, or its part from row `start`. Its `labels` serve as later rows' history."""
        schema, X = self.model.schema, collected(X)
        if self.store is None or schema.history is None:
            reading = schema.read(X, self.past, labels, formats, first_row=start)
            return self._with_own_scores(reading, X, start)
        columns, violations = schema.read_columns(X, schema.needed, formats, start)
        own = schema.history.events(columns, labels)
        past, lacks = self.store._past_of(self.model, own)
        return schema.reading(
            columns, violations + ContractViolations(certain=tuple(lacks)), own, past
        )

    def read_records(self, records: Sequence[Record]) -> Reading:
        schema, source, X = self.model.schema, self.model.source, None
        if isinstance(source, FittedEstimator):
            X = table_of(schema, records, keys_of(schema, source.columns))
        return self._with_own_scores(read_records(schema, records, self.past), X, 0)

    def _with_own_scores(self, reading: Reading, X: Any, start: int) -> Reading:
        """Refuse rows that lack their score, or add those that a user's estimator gives them."""
        source = self.model.source
        if isinstance(source, ScoreColumn):
            source.require_scores(reading.table, start)
        elif isinstance(source, FittedEstimator):
            table = as_table(X)
            places = self.model.schema.places(table, source.columns)[0]
            scores = source.scores(rows_like(source.template, table, places))
            return replace(reading, table=source.completed(reading.table, scores))
        return reading

    def notices(self, reading: Reading) -> list[Notice]:
        """Refuse a whole table that would be scored wrongly, or return the warnings about it."""
        about_columns = reading.violations.notices(self.model.schema.fields)
        return self.screened([*about_columns, *self.history_notices(reading.events)])

    def history_notices(self, events: Events | None) -> list[Notice]:
        """Say what the past lacks for the `events` of a whole table."""
        if events is None or self.is_no_past or self.store is not None:
            return []
        return history_notices(self.model.schema, events, self.past)

    def screened(self, notices: Sequence[Notice]) -> list[Notice]:
        """Raise the first refusing notice that was not overridden, or return those that remain."""
        return (refuse_or_note if self.refuses else unaccepted)(notices, self.accepted)

    def probabilities(self, reading: Reading) -> Floats:
        return self.model.probabilities(reading.table, self.n_jobs)

    def score(
        self,
        X: Any,
        reading: Reading | None = None,
        labels: Indices | None = None,
        weights: Floats | None = None,
        cells_of: Callable[[int], Cells] | None = None,
    ) -> Scored:
        """Score a table.

        A caller that passes the table's `reading` reports that reading's notices itself. If `X`
        has only some of the user's columns, `cells_of` gives a whole row, to break ties by.
        """
        notices: list[Notice] = []
        X = collected(X)
        if reading is None:
            reading = self.read(X, labels)
            notices = self.notices(reading)
        cells_of = cells_of or partial(cells_at, X)
        scored = self._decided(self.probabilities(reading), X, cells_of, notices)
        own = None if labels is None else self.model.own_codes(labels)
        return replace(scored, labels=own, weights=weights)

    def score_records(self, records: Sequence[Record], reading: Reading | None = None) -> Scored:
        """Score rows that come as dicts, with all their notices."""
        model = self.model
        quick = self._quick_encoder if reading is None and self.past is None else None
        if quick is not None and (found := quick.encode(records)) is not None:
            encoded, notices = found
            notices = notices and self.screened(notices)
            probabilities = model.calibrated(model.blend.margins_of_encoded(encoded, self.n_jobs))
        else:
            reading = reading or self.read_records(records)
            notices, probabilities = self.notices(reading), self.probabilities(reading)
        return self._decided_records(records, probabilities, notices, reading)

    def before_history(self, records: Sequence[Record], *, keeps_inputs: bool) -> PendingRows:
        """Read rows that come as dicts, so that a store can find their past, and judge it."""
        model, schema = self.model, self.model.schema
        history, quick = schema.history, None if keeps_inputs else self._quick_encoder
        assert history is not None
        if quick is not None and (found := quick.read(records)) is not None:
            (rows, notices), own = found, quick.events(found[0])

            def score(past: Events) -> tuple[Scored, Table | None]:
                encoded = quick.write(rows, history.features(own, past))
                margins = model.blend.margins_of_encoded(encoded, self.n_jobs)
                return self._decided_records(records, model.calibrated(margins), notices), None
        else:
            columns, violations = read_record_columns(schema, records)
            notices, own = violations.notices(schema.fields), history.events(columns, None)

            def score(past: Events) -> tuple[Scored, Table | None]:
                reading = schema.reading(columns, violations, own, past)
                probabilities = self.probabilities(reading)
                scored = self._decided_records(records, probabilities, notices, reading)
                return scored, reading.table

        notices = self.screened(notices)
        return PendingRows(own, score)

    def _decided_records(
        self,
        records: Sequence[Record],
        probabilities: Floats,
        notices: list[Notice],
        reading: Reading | None = None,
    ) -> Scored:
        costs = naming_the_row(self._costs_of, records) if self.cost_columns else None
        scored = self._decided(probabilities, costs, records.__getitem__, notices)
        notes = () if reading is None else self.row_notices(reading)
        return replace(scored, row_notices=notes) if notes else scored

    def row_notices(self, reading: Reading) -> tuple[Notice, ...]:
        """Return a notice for each value that is far outside the training range."""
        if not reading.violations.first_far:
            return ()
        return tuple(far_values(self.model.schema, reading.table, self.accepted))

    def count_ties(self, reading: Reading) -> int:
        """Count the rows that are tied at a budget's threshold."""
        assert isinstance(self.model.rule, TieSplittingRule)
        return int(self.model.rule.tied(self.probabilities(reading)).sum())

    def warm_up(self) -> None:
        """Load the compiled code, so that no later call waits for it."""
        if self._has_trees:
            compiled_loops()
            load_bitmap_loop()
        if (history := self.model.schema.history) is not None:
            history.warm_up()
        if self.model.has_own_scores:
            return
        blend = self.model.blend
        blend.margins_of_encoded(np.zeros((1, blend.encoder.width), np.float32), 1)

    def results(self, scored: Scored, labels: Sequence[Any]) -> list[dict[str, Any]]:
        """Return for each row the columns that `score` adds, with decisions among `labels`."""
        positive, keys, results = self.model.positive, self.model.class_keys, []
        pairs = zip(scored.probabilities.tolist(), scored.row_decisions.tolist(), strict=True)
        for own, code in pairs:
            shown = own[code if positive is None else positive]
            results.append({"probability": shown, "decision": labels[code]})
            if keys:
                results[-1].update(zip(keys, own, strict=True))
        for row, note in notes_by_row(scored.row_notices).items():
            results[row]["note"] = note
        return results

    def _decided(
        self,
        probabilities: Floats,
        X: Any,
        cells_of: Callable[[int], Cells],
        notices: list[Notice],
    ) -> Scored:
        model = self.model
        start: float | None = self.ties_before
        if start is None:
            start, about_budget = self._tie_breaker.start(model.rule, probabilities, cells_of)
            notices = notices + self.screened(about_budget) if about_budget else notices
        decisions, costs = apply_rule(model.goal, model.rule, probabilities, X, start)
        return Scored(probabilities, decisions, costs=costs, notices=tuple(notices))

    @cached_property
    def _tie_breaker(self) -> TieBreaker:
        schema = self.model.schema
        read = ((j, schema.fields[j]) for j in schema.features if j not in schema.watched)
        return TieBreaker({name_key(f.name or str(j)): f.role == "category" for j, f in read})

    @property
    def _quick_encoder(self) -> QuickEncoder | None:
        """The fast encoder for a few dicts, if the model allows it. It is built once."""
        if self.model.has_own_scores:
            return None
        if not self._prepared:
            if self._has_trees:
                compiled_loops()  # Many calls will follow, so the start of Numba pays.
            quick = None
            with suppress(Unusual):
                quick = QuickEncoder(self.model.schema, self.model.encoder)
            self._prepared["encoder"] = quick
        return self._prepared["encoder"]

    @property
    def _has_trees(self) -> bool:
        leaves = [] if self.model.has_own_scores else self.model.blend.leaves
        return any(isinstance(leaf, Trees | Oblique) for leaf in leaves)

    def _costs_of(self, records: Sequence[Record]) -> Table:
        table = table_of(self.model.schema, records, self.cost_columns)
        for name in self.cost_columns:
            cost_per_row(name, table, len(records))  # Now, while the row can be named.
        return table

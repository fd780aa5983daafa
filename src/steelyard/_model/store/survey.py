"""Says what a store lacks as a history. It is judged whole, since any one entity may be new."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from steelyard._core.words import counted
from steelyard._evaluation.validation.row_values import start_of
from steelyard._features.durations import in_words
from steelyard._features.events import Events
from steelyard._features.history import History
from steelyard._features.history_checks import (
    MANY_ENTITIES,
    history_needed,
    poor_coverage,
    stale_row,
    unknown_entities,
)
from steelyard._model.store.database import Transaction
from steelyard._model.store.event_table import EventTable
from steelyard._model.store.expiry import present
from steelyard._model.store.state import EVENTS, State
from steelyard.exceptions import Notice, Remedy

_CASES_TO_JUDGE, _FEWEST_CASES = 60, 12  # Expected ones: how many to look for, and to need.
_FAR_FEWER = 1 / 3
_MOST_JUDGED, _SAMPLE = 200_000, 20_000
_FIRST_TIMES = 200  # Enough to see past placeholders such as 1970-01-01.
_LOAD = Remedy(
    "Load the rows of that time, with their labels, by the store's `add`. If there is no such "
    "past, open the store with no_history=True.",
    "Give the rows of that time, with their labels, as --history FILE. If there is no such past, "
    "give --no-history.",
    "Start the server with the rows of that time as `serve --history FILE` or, if there is no "
    "such past, with `serve --no-history`.",
)
_LOAD_MORE = Remedy(
    "Check their time, or load any rows that it lacks by the store's `add`.",
    "Check their time, or give any rows that it lacks as --history FILE.",
    "Check their time, or start the server with any rows that it lacks as `serve --history FILE`.",
)


@dataclass(frozen=True)
class Survey:
    """What is too slow to look up for every row, and changes slowly."""

    state: State
    now: float
    start: float  # Infinite if it is empty.
    lacks_labels: bool
    n_judged: int  # The latest events whose labels are due.
    few_cases: Notice | None

    @classmethod
    def of(cls, transaction: Transaction, table: EventTable, state: State) -> Survey:
        spec, now = table.spec, present(transaction, state)
        now = now if state.expired_at is None else max(now, state.expired_at)
        first = transaction.rows(f"SELECT time FROM {EVENTS} ORDER BY time LIMIT {_FIRST_TIMES}")
        rate = float(table.model.prior[list(spec.classes)].sum()) * (1 - spec.unlabelled_share)
        due = f"SELECT label FROM {EVENTS} WHERE time < ? ORDER BY time DESC LIMIT ?"
        most = min(_MOST_JUDGED, math.ceil(_CASES_TO_JUDGE / rate)) if rate else 0
        query = f"SELECT label, count(*) FROM ({due}) AS due GROUP BY label"
        sizes: dict[int, int] = dict(transaction.rows(query, [now - spec.label_delay, most]))
        n_due, n_cases = (
            sum(sizes.values()),
            sum(sizes.get(table.labels[c], 0) for c in spec.classes),
        )
        lacks_labels = (
            not state.is_live
            and n_due > 0
            and not transaction.rows(f"SELECT 1 FROM {EVENTS} WHERE label >= 0 LIMIT 1")
        )
        times = [time for (time,) in first]
        if len(times) == _FIRST_TIMES:  # A start is judged by the spread of all the times.
            times += np.linspace(times[-1], max(now, times[-1]), 50 * _FIRST_TIMES).tolist()
        return cls(
            state,
            now,
            start_of(np.array(times)),
            lacks_labels,
            n_due,
            _few_cases(n_cases, n_due, rate * n_due),
        )

    def is_outdated_by(self, state: State) -> bool:
        """Say whether a load or a label since then may have mended what it found."""
        return state != self.state and (self.few_cases is not None or not state.is_live)

    def lacks(
        self, transaction: Transaction, spec: History, state: State, own: Events | None
    ) -> Notice | None:
        """Return what the store lacks for the rows `own` or, without them, for any new row."""
        if own is None:
            newest = transaction.rows(f"SELECT time FROM {EVENTS} ORDER BY time DESC LIMIT 10")
            first, last = min(newest, default=[self.now])[0], math.inf  # The others may be wrong.
        else:
            first, last = own.start, float(own.time.max())
        if state.expired and (lost := _expired(spec, state.expired[1], max(self.now, first), own)):
            return lost
        latest = f"SELECT max(time) FROM {EVENTS} WHERE time <= ?"
        ((before,),) = transaction.rows(latest, [first])
        # A live store has recorded whatever happened, so a gap in it was only a quiet time.
        if not state.is_live:
            ((nearest,),) = transaction.rows(latest, [last])
            if nearest is None or nearest < first - spec.reach:
                fault = "has no event from that time" if self.start < math.inf else "is empty"
                return _refusal(spec, "no_history", f"the store {fault}")
            if self.lacks_labels:
                return _refusal(spec, "unlabelled_history", "the store has no labels")
            if own is not None:
                labelled = transaction.rows(f"{latest} AND label >= 0", [last])[0]
                if stale := stale_row(spec, own, np.array([nearest]), np.array(labelled, float)):
                    return replace(stale, remedy=_LOAD)
        earlier = [] if before is None else [min(self.start, before), before]
        if fault_of_span := poor_coverage(spec, first, np.array(earlier)):
            text = f"{history_needed(spec)}, and the store {fault_of_span}."
            return Notice("poor_history", text, remedy=_LOAD_MORE)
        return None


def strangers(
    transaction: Transaction, table: EventTable, own: Events, past: Events
) -> list[Notice]:
    """Refuse a column none of whose many values is in the store, though its values recur."""
    if len(own) < MANY_ENTITIES:
        return []
    places = [e for e, codes in enumerate(past.entities) if not (codes >= 0).any()]
    if not places or not len(sample := table.latest(transaction, _SAMPLE)):
        return []
    schema = table.model.schema
    names = {schema.fields[j].name or str(j) for j in np.array(table.spec.entities)[places]}
    return [n for n in unknown_entities(schema, table.spec, own, sample) if n.column in names]


def _expired(spec: History, until: float, now: float, own: Events | None) -> Notice | None:
    fault = f"the store's events up to {_shown(until, spec)} have expired"
    if until >= now - spec.reach:
        kept = in_words(now - until, dated=spec.dated)
        fault += f", as it kept only {kept} for a model with shorter windows"
        return _refusal(spec, "expired_history", fault)
    if own is None or until < (first := own.time.min()) - spec.reach:
        return None
    row = int(own.time.argmin())
    text = f"{history_needed(spec)}, and row {row} (from 0) is so late that {fault}."
    if first > until:
        return Notice("poor_history", text, row=row)
    remedy = Remedy("Correct its time, or score it with a history of its own.")
    return Notice("expired_history", text, row=row, remedy=remedy, refusing=True)


def _few_cases(n_cases: int, n_due: int, expected: float) -> Notice | None:
    if expected < _FEWEST_CASES or n_cases >= _FAR_FEWER * expected:
        return None
    text = (
        f"The latest {n_due:,} events that are old enough to have a label hold "
        f"{counted(n_cases, 'case')}, where the model expects about {expected:.0f}. If labels are "
        "missing, its probabilities are too low."
    )
    post = "Send every case to POST /labels."
    return Notice("few_cases", text, remedy=Remedy("Pass every case to `label`.", post, post))


def _refusal(spec: History, code: str, fault: str) -> Notice:
    return Notice(code, f"{history_needed(spec)}, and {fault}.", remedy=_LOAD, refusing=True)


def _shown(time: float, spec: History) -> str:
    return str(np.datetime64(int(time), "s")).replace("T", " ") if spec.dated else f"{time:g}"

"""What one model does with a store: each method is a transaction, or a series of them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Array, Indices
from steelyard._core.tables import Table, as_table
from steelyard._evaluation.decisions.tie_breaking import spelled_cells
from steelyard._features.events import UNLABELLED, Events
from steelyard._features.records import Record, naming_the_row
from steelyard._model.model import Model
from steelyard._model.scorer import Scorer
from steelyard._model.store import expiry
from steelyard._model.store.database import Database, Row, Transaction, marks, unavailable
from steelyard._model.store.event_table import ALL_LOCKS, EventTable, in_batches, set_labels
from steelyard._model.store.ids import conflict, ids_of
from steelyard._model.store.state import (
    ERASED,
    EVENTS,
    STATE_LOCK,
    State,
    open_tables,
    read_state,
    write_state,
)
from steelyard._model.store.survey import Survey, strangers
from steelyard.exceptions import Notice

_BATCH = 20_000  # Events in one transaction of a load, so that other writers get their turns.
_UPKEEP_EVERY = 100  # Events, at the least.
_EXPIRED_AT_ONCE = 2000  # Beyond the new events, so that a backlog shrinks.


@dataclass(frozen=True)
class Answers:
    results: list[dict[str, Any]]  # As `Scorer.results` gives them, with the model's `classes`.
    notices: list[Notice]
    inputs: Table | None  # The rows as the model read them, if they were asked for.

    def repeated(self, rows: Indices) -> Answers:
        results = [dict(self.results[row]) for row in rows]
        inputs = None if self.inputs is None else as_table(self.inputs.take(rows))
        return Answers(results, self.notices, inputs)


class Ledger:
    def __init__(self, database: Database, model: Model, id: str, *, is_no_past: bool) -> None:
        self.database, self.id, self.is_no_past = database, id, is_no_past
        needs = State.of(model, id)
        with database.transaction([STATE_LOCK]) as transaction:
            self._state = open_tables(transaction, needs)
        self.table = EventTable(model, needs, self._state)
        self._survey: Survey | None = None
        self._n_since_upkeep = _UPKEEP_EVERY
        self._is_warm = False

    @contextmanager
    def _transaction(self, locks: Iterable[int] = ()) -> Iterator[tuple[Transaction, State]]:
        with self.database.transaction(locks) as transaction:
            state = read_state(transaction)
            if state.key != self._state.key:  # Every entity would seem new.
                raise unavailable("another has taken its place, which must be opened anew")
            self._state = state
            yield transaction, state

    def score(self, scorer: Scorer, records: Sequence[Record], *, keeps_inputs: bool) -> Answers:
        """Score rows and store them. A row that has been scored before gets its first answer.

        The locks of the rows' ids and entities are held from the reading of the past to the
        commit, so calls that share one take effect one after the other, from whatever server.
        """
        own, score = scorer.before_history(records, keeps_inputs=keeps_inputs)
        table, ids = self.table, self.ids_of(records)
        rows = table.rows_of(own)
        hashes = [self._state.hashed(ascii(spelled_cells(record)), 16) for record in records]
        firsts = self._firsts(ids, rows, hashes)
        if len(set(ids)) < len(ids):
            distinct = np.unique(firsts)
            once = self.score(scorer, [records[row] for row in distinct], keeps_inputs=keeps_inputs)
            return once.repeated(np.searchsorted(distinct, firsts))
        self._upkeep()
        if not self._is_warm:  # Compiling takes seconds, for which no lock may be held.
            scorer.warm_up()
            self._is_warm = True
        changes_state = not self._state.is_live or bool({*table.unused} - {*self._state.retired})
        locks = table.locks(ids, rows) | ({STATE_LOCK} if changes_state else set())
        with self._transaction(locks) as (transaction, state):
            is_stored, answers = self._earlier(transaction, ids, rows, hashes)
            unanswered = [row for row, id in enumerate(ids) if id not in answers]
            new = [row for row in unanswered if ids[row] not in is_stored]
            stored = table.sharing_an_entity(transaction, state, rows)
            notices = self._lacks(transaction, state, own, rows, stored) if unanswered else []
            notices = scorer.screened(notices)
            # The kernel counts a row once if the past holds it too. With every new row there, a
            # stored event that equals one but for its id is not taken for it.
            known = np.concatenate([stored, rows[new]]) if len(rows) > 1 else stored
            scored, inputs = score(table.events_of(known, own, rows))
            results = scorer.results(scored, scorer.model.classes)
            answers |= {ids[row]: json.dumps(results[row]) for row in unanswered}
            kept = [(hashes[row], answers[ids[row]]) for row in new]
            table.insert(transaction, [ids[row] for row in new], rows[new], kept)
            for row in set(unanswered) - set(new):  # They were loaded, but never scored.
                statement = f"UPDATE {EVENTS} SET row_hash = ?, answer = ? WHERE id = ?"
                transaction.run(statement, [hashes[row], answers[ids[row]], ids[row]])
            if changes_state:
                write_state(transaction, self._recording(state, is_live=True))
        self._n_since_upkeep += len(new)
        return Answers([json.loads(answers[id]) for id in ids], [*scored.notices, *notices], inputs)

    def ids_of(self, records: Sequence[Record]) -> list[str]:
        schema = self.table.model.schema

        def cell_of(record: Record) -> Any:
            if self.id in record:
                return record[self.id]
            key_of = {str(key): key for key in record}
            return record[key_of[schema.locate(list(key_of), [self.id])[0]]]

        return ids_of(self.id, naming_the_row(lambda some: list(map(cell_of, some)), records))

    def _firsts(
        self, ids: Sequence[str], rows: Array, hashes: Sequence[bytes] | None = None
    ) -> Indices:
        """Return, for each row, the first that has its id. Any others must be copies of that."""
        first_of: dict[str, int] = {}
        firsts = np.array([first_of.setdefault(id, row) for row, id in enumerate(ids)])
        if len(first_of) < len(ids):
            differ = self.table.differ(rows, rows[firsts])
            if hashes is not None:
                differ |= np.array(hashes) != np.array(hashes)[firsts]
            self._refuse(ids, np.flatnonzero(differ))
        return firsts

    def _refuse(self, ids: Sequence[str], conflicting: Indices) -> None:
        if len(conflicting):
            raise conflict(self.id, ids[row := int(conflicting.min())], row)

    def _earlier(
        self, transaction: Transaction, ids: list[str], rows: Array, hashes: list[bytes]
    ) -> tuple[set[str], dict[str, str]]:
        """Return the ids that are stored, and the answers of those that were scored."""
        places, stored, kept = self.table.with_ids(transaction, ids)
        if not kept:
            return set(), {}
        pairs = list(zip(places.tolist(), kept, strict=True))
        differ = np.array([own not in (None, hashes[row]) for row, (own, _) in pairs])
        differ |= self.table.differ(rows[places], stored)
        self._refuse(ids, places[differ])
        answers = {ids[row]: answer for row, (_, answer) in pairs if answer is not None}
        return {ids[row] for row in places}, answers

    def _recording(self, state: State, *, is_live: bool) -> State:
        """Return the state once this model has stored events."""
        retired = list(dict.fromkeys(state.retired + self.table.unused))
        return replace(state, retired=retired, is_live=is_live or state.is_live)

    def past_of(self, own: Events) -> tuple[Events, list[Notice]]:
        """Return the past of some rows and what it lacks, and store nothing."""
        rows = self.table.rows_of(own)
        with self._transaction() as (transaction, state):
            stored = self.table.sharing_an_entity(transaction, state, rows)
            notices = self._lacks(transaction, state, own, rows, stored)
        return self.table.events_of(stored, own, rows), notices

    def lacks(self) -> list[Notice]:
        """Return what the store lacks for any new row."""
        with self._transaction() as (transaction, state):
            return self._surveyed(transaction, state, None)

    def _lacks(
        self, transaction: Transaction, state: State, own: Events, rows: Array, stored: Array
    ) -> list[Notice]:
        notices = self._surveyed(transaction, state, own)
        if self.is_no_past or len(own) == 1:
            return notices
        past = self.table.events_of(stored, own, rows)
        return notices + strangers(transaction, self.table, own, past)

    def _surveyed(self, transaction: Transaction, state: State, own: Events | None) -> list[Notice]:
        survey = self._survey
        if survey is None or survey.is_outdated_by(state):
            survey = self._survey = Survey.of(transaction, self.table, state)
        lack = None if self.is_no_past else survey.lacks(transaction, self.table.spec, state, own)
        return [notice for notice in (lack, survey.few_cases) if notice]

    def _upkeep(self) -> None:
        """Now and then, delete what has expired, and have the store surveyed again."""
        n_new, survey = self._n_since_upkeep, self._survey
        if n_new < max(_UPKEEP_EVERY, survey.n_judged // 50 if survey else 0):
            return
        self._n_since_upkeep = 0
        with self._transaction([STATE_LOCK]) as (transaction, state):
            now = expiry.present(transaction, state)
            expiry.expire(transaction, state, now, 2 * n_new + _EXPIRED_AT_ONCE)
        self._survey = None

    def add(self, ids: Sequence[str], events: Events) -> int:
        """Store the events that are new, and give stored ones any label that they lack."""
        rows = self.table.rows_of(events)
        firsts = self._firsts(ids, rows)
        is_labelled = rows["label"] != UNLABELLED
        rows["label"][firsts[is_labelled]] = rows["label"][is_labelled]
        order = np.flatnonzero(firsts == np.arange(len(rows)))
        order = order[np.argsort(events.time[order], kind="stable")]
        times = events.time[order]
        with self._transaction() as (transaction, state):
            now = max(expiry.present(transaction, state), expiry.present_of(times, state))
        n_expired, n_new = int(np.searchsorted(times, expiry.cutoff(state, now))), 0
        for start in range(n_expired, len(order), _BATCH):
            n_new += self._add_batch(ids, rows, order[start : start + _BATCH])
        with self._transaction([STATE_LOCK]) as (transaction, before):
            state = expiry.with_restored(before, first := float(times[0]), float(times[-1]))
            if n_expired:
                state = expiry.with_expired(state, first, float(times[n_expired - 1]), now)
            if state.expired != before.expired:
                write_state(transaction, replace(state, overhauls=state.overhauls + 1))
        while n_new:
            with self._transaction([STATE_LOCK]) as (transaction, state):
                if expiry.expire(transaction, state, now, _BATCH) is state:
                    break
        if n_new >= _BATCH:
            self.database.after_loading(EVENTS)
        self._survey = None
        return n_new

    def _add_batch(self, all_ids: Sequence[str], all_rows: Array, batch: Indices) -> int:
        table, ids, rows = self.table, [all_ids[row] for row in batch.tolist()], all_rows[batch]
        with self._transaction({STATE_LOCK} | table.locks(ids, rows)) as (transaction, state):
            places, stored, _ = table.with_ids(transaction, ids)
            self._refuse(all_ids, batch[places[table.differ(rows[places], stored)]])
            is_new = ~self._are_erased(transaction, rows)
            is_new[places] = False
            new = np.flatnonzero(is_new)
            table.insert(transaction, [ids[row] for row in new.tolist()], rows[new])
            # A label that was posted is newer than the file's.
            late = places[(stored["label"] == UNLABELLED) & (rows["label"][places] != UNLABELLED)]
            if len(new) or len(late):
                state = self._recording(state, is_live=False) if len(new) else state
                state = write_state(transaction, replace(state, revision=state.revision + 1))
                set_labels(
                    transaction, state, [ids[row] for row in late], rows["label"][late].tolist()
                )
        return len(new)

    def _are_erased(self, transaction: Transaction, rows: Array) -> Array:
        """Say which rows were erased, so that loading their file again does not restore them."""
        query = f"SELECT entity, max(time) FROM {ERASED} GROUP BY entity"
        until: dict[int, float] = dict(transaction.rows(query))
        erased = np.zeros(len(rows), bool)
        for name in self.table.entities if until else ():
            erased |= rows["time"] <= [until.get(own, -np.inf) for own in rows[name].tolist()]
        return erased

    def label(self, codes: dict[str, int]) -> set[str]:
        """Give events these of the model's classes, and return the ids that are not stored."""
        ids, found = list(codes), list[Row]()
        with self._transaction({STATE_LOCK} | self.table.locks(ids)) as (transaction, state):
            for some in in_batches(ids):
                query = f"SELECT id, label FROM {EVENTS} WHERE id IN ({marks(some)})"
                found += transaction.rows(query, some)
            labels = [*self.table.labels, UNLABELLED]
            if changed := [id for id, label in found if label != labels[codes[id]]]:
                state = write_state(transaction, replace(state, revision=state.revision + 1))
                set_labels(transaction, state, changed, [labels[codes[id]] for id in changed])
        return codes.keys() - {id for id, _ in found}

    def erase(self, e: int, level: str) -> int:
        """Delete the events of one value of the entity `e`, and return their number."""
        table = self.table
        entity, where = table.hashes(e, [level]), f"FROM {EVENTS} WHERE {table.entities[e]} = ?"
        with self._transaction([STATE_LOCK, *ALL_LOCKS]) as (transaction, state):
            ((last,),) = transaction.rows(f"SELECT max(time) {where}", entity)
            if last is None:
                return 0
            n_events: int = transaction.run(f"DELETE {where}", entity).rowcount
            transaction.insert(ERASED, [(*entity, last)])
            write_state(transaction, replace(state, overhauls=state.overhauls + 1))
        table.forget()
        self.database.after_erasing()
        return n_events

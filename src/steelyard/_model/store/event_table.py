"""Turns a model's `Events` into the rows of a store's table, and back.

Rows are held as a structured array. An entity is a keyed hash of its value, so the table holds no
card number or address.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from steelyard._core.arrays import Array, Indices, Mask
from steelyard._core.tables.objects import object_array
from steelyard._evaluation.validation.row_values import NEW_CLASS
from steelyard._features.events import UNLABELLED, Events, held_entities
from steelyard._features.schema import look_for
from steelyard._io.cells.spellings import match_label
from steelyard._model.model import Model
from steelyard._model.store.database import Row, Transaction, marks
from steelyard._model.store.state import EVENTS, NO_ENTITY, State, entity_contracts

ALL_LOCKS = range(256)  # Ids and entities share these, since PostgreSQL has room for only so many.
_VALUES_AT_ONCE = 500
_BUSY = 1000  # An entity with this many events is cached, and only what changed is read.
_MAX_CACHED = 2_000_000
_FEW_UNLABELLED = 0.01  # Up to this share, missing labels in training were slips.


class EventTable:
    """A store's events as one model sees them. It may use only some of the store's columns."""

    def __init__(self, model: Model, needs: State, state: State) -> None:
        assert model.schema.history is not None
        self.model, self.spec, self.state = model, model.schema.history, state
        self.contracts, self.class_names = entity_contracts(model.schema), needs.classes
        self.entities = _matched(needs.entities, state.entities, state.entity_columns)
        self.amounts = _matched(needs.amounts, state.amounts, state.amount_columns)
        stored = zip(
            state.entities + state.amounts, state.entity_columns + state.amount_columns, strict=True
        )
        self.unused = [name for name, own in stored if own not in self.entities + self.amounts]
        self._dtype = np.dtype(
            [("arrival", "i8"), ("time", "f8"), ("label", "i8")]
            + [(name, "i8") for name in state.entity_columns]
            + [(name, "f8") for name in self.amounts]
        )
        self._columns = list(self._dtype.names or ())
        self._selected = f"SELECT {', '.join(self._columns)}"
        matches = (match_label(name, state.classes) for name in needs.classes)
        self.labels = [state.classes.index(str(name)) for name in matches]  # By the model's code.
        self._codes = np.full(NEW_CLASS + 2, NEW_CLASS)  # By the store's label.
        self._codes[self.labels], self._codes[-1] = range(len(self.labels)), UNLABELLED
        if self.spec.unlabelled_share <= _FEW_UNLABELLED:
            # Most teams post only their cases. The kernel reads no label before it is due.
            self._codes[-1] = model.commonest_other
        self._cached: dict[tuple[str, int], tuple[State, Array]] = {}
        self._caching = threading.Lock()

    def hashes(self, e: int, levels: Sequence[str]) -> list[int]:
        """Return what stands in the store for some values of the model's entity `e`."""
        name, key, hashed = self.entities[e], self.contracts[e].key, self.state.hashed
        return [int.from_bytes(hashed(f"{name} {key(level)}", 8), signed=True) for level in levels]

    def rows_of(self, events: Events) -> Array:
        rows = np.zeros(len(events), self._dtype)
        rows["time"], rows["label"] = events.time, events.codes
        is_known = (events.codes != UNLABELLED) & (events.codes != NEW_CLASS)
        rows["label"][is_known] = np.array(self.labels)[events.codes[is_known]]
        for e, name in enumerate(self.entities):
            codes, levels = events.entities[e], events.levels[e]
            held, hashes = held_entities(codes), np.full(len(levels) + 1, NO_ENTITY, np.int64)
            hashes[held] = self.hashes(e, levels[held].tolist())
            rows[name] = hashes[codes]
        for a, name in enumerate(self.amounts):
            rows[name] = events.amounts[:, a]
        return rows

    def events_of(self, rows: Array, own: Events, own_rows: Array) -> Events:
        """Return rows as the past of `own`. An entity that is not among those is missing."""
        entities = []
        for e, name in enumerate(self.entities):
            order = own_rows[name].argsort()
            hashes, codes = own_rows[name][order], own.entities[e][order]
            places = hashes[:-1].searchsorted(rows[name])
            entities.append(np.where(hashes[places] == rows[name], codes[places], np.int32(-1)))
        return self._events(rows, entities, own.levels)

    def latest(self, transaction: Transaction, n_events: int) -> Events:
        """Return the latest events of any entities, whose levels are their hashes."""
        found = self._read(transaction, "true ORDER BY time DESC LIMIT ?", [n_events])
        distinct = [np.unique(found[name], return_inverse=True) for name in self.entities]
        entities = [np.where(hashes[codes] == NO_ENTITY, -1, codes) for hashes, codes in distinct]
        return self._events(found, entities, [object_array(own.tolist()) for own, _ in distinct])

    def _events(self, rows: Array, entities: Sequence[Indices], levels: Sequence[Array]) -> Events:
        amounts = np.empty((len(rows), len(self.amounts)))
        for a, name in enumerate(self.amounts):
            amounts[:, a] = rows[name]
        time, codes = rows["time"].copy(), self._codes[rows["label"]]
        return Events(time, tuple(entities), tuple(levels), amounts, codes)

    def locks(self, ids: Sequence[str], rows: Array | None = None) -> set[int]:
        """Return the locks that keep others from these ids, and from the entities of `rows`."""
        if len(ids) >= len(ALL_LOCKS):
            return set(ALL_LOCKS)
        locks = {int.from_bytes(self.state.hashed(id, 4)) for id in ids}
        if rows is not None:
            locks |= {own for name in self.entities for own in rows[name].tolist()} - {NO_ENTITY}
        return {lock % len(ALL_LOCKS) for lock in locks}

    def sharing_an_entity(self, transaction: Transaction, state: State, rows: Array) -> Array:
        """Read the events that share an entity with one of `rows`, in their order of arrival."""
        parts = [rows[:0]]
        for name in self.entities:
            unread = []
            for entity in set(rows[name].tolist()) - {NO_ENTITY}:
                then, known = self._cached.get((name, entity), (state, None))
                if known is None or then.overhauls != state.overhauls:
                    unread.append(entity)
                    continue
                parts.append(self._updated(transaction, known, then, name, entity))
                self._cache(name, entity, state, parts[-1])
            for some in in_batches(unread):
                parts.append(found := self._read(transaction, f"{name} IN ({marks(some)})", some))
                if len(found) >= _BUSY:
                    entities, counts = np.unique(found[name], return_counts=True)
                    for entity in entities[counts >= _BUSY].tolist():
                        self._cache(name, entity, state, found[found[name] == entity])
        found = _joined(parts)
        return found.take(np.unique(found["arrival"], return_index=True)[1])

    def _updated(
        self, transaction: Transaction, known: Array, then: State, name: str, entity: int
    ) -> Array:
        """Return an entity's cached events with the arrivals and labels that came since."""
        is_its = f"{name} + 0 = ?"  # The sum keeps the entity's long index from being used.
        # An entity's lock makes its events commit in their order of arrival.
        last = int(known["arrival"].max())
        rows = _joined(
            [known, self._read(transaction, f"arrival > ? AND {is_its}", [last, entity])]
        )
        changed = self._read(transaction, f"relabelled > ? AND {is_its}", [then.revision, entity])
        if len(changed):
            places = np.flatnonzero(np.isin(rows["arrival"], changed["arrival"]))
            label_of = dict(changed[["arrival", "label"]].tolist())
            rows["label"][places] = [label_of[own] for own in rows["arrival"][places].tolist()]
        return rows

    def _cache(self, name: str, entity: int, state: State, rows: Array) -> None:
        if state.expired and (is_expired := rows["time"] <= state.expired[1]).any():
            rows = rows.compress(~is_expired)
        with self._caching:
            self._cached.pop((name, entity), None)
            if len(rows) >= _BUSY:
                self._cached[name, entity] = state, rows
            while sum(len(own) for _, own in self._cached.values()) > _MAX_CACHED:
                del self._cached[next(iter(self._cached))]

    def forget(self) -> None:
        with self._caching:
            self._cached.clear()

    def _read(self, transaction: Transaction, where: str, values: Sequence[Any]) -> Array:
        found = transaction.rows(f"{self._selected} FROM {EVENTS} WHERE {where}", values)
        return np.fromiter(found, self._dtype, len(found))

    def with_ids(
        self, transaction: Transaction, ids: Sequence[str]
    ) -> tuple[Indices, Array, list[Row]]:
        """Return the places of the stored ids, their rows, and their hashes and answers."""
        found: list[Row] = []
        for some in in_batches(ids):
            where = f"FROM {EVENTS} WHERE id IN ({marks(some)})"
            found += transaction.rows(f"{self._selected}, id, row_hash, answer {where}", some)
        place_of = {id: place for place, id in enumerate(ids)} if found else {}
        places = np.array([place_of[row[-3]] for row in found], np.intp)
        rows = np.fromiter((row[:-3] for row in found), self._dtype, len(found))
        return places, rows, [row[-2:] for row in found]

    def differ(self, rows: Array, others: Array) -> Mask:
        """Say which rows are other events, by more than a file's precision would explain."""
        differ = np.abs(rows["time"] - others["time"]) > (1e-3 if self.spec.dated else 0)
        for name in self.entities:
            differ |= rows[name] != others[name]
        for name in self.amounts:
            differ |= ~np.isclose(rows[name], others[name], 1e-6, 0, equal_nan=True)
        return differ

    def insert(
        self,
        transaction: Transaction,
        ids: Sequence[str],
        rows: Array,
        answers: Sequence[Row] | None = None,
    ) -> None:
        """Store new events, with the hash and the answer of each if they were scored."""
        columns = [ids, *(rows[name].tolist() for name in self._columns[1:])]
        names = ["id", *self._columns[1:]]
        if answers:
            columns, names = [*columns, *zip(*answers, strict=True)], [*names, "row_hash", "answer"]
        transaction.insert(f"{EVENTS} ({', '.join(names)})", list(zip(*columns, strict=True)))


def set_labels(
    transaction: Transaction, state: State, ids: Sequence[str], labels: Sequence[int]
) -> None:
    """Change some labels, as of the revision that `state` has."""
    for label in set(labels):
        for some in in_batches([id for id, own in zip(ids, labels, strict=True) if own == label]):
            statement = f"UPDATE {EVENTS} SET label = ?, relabelled = ? WHERE id IN ({marks(some)})"
            transaction.run(statement, [label, state.revision, *some])


def in_batches(values: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (values[at : at + _VALUES_AT_ONCE] for at in range(0, len(values), _VALUES_AT_ONCE))


def _matched(wanted: list[str], names: list[str], columns: list[str]) -> list[str]:
    return [columns[names.index(str(look_for(name, names)))] for name in wanted]


def _joined(parts: Sequence[Array]) -> Array:
    """Concatenate rows as bytes, which is many times faster than field by field."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)

"""The tables of a store, their version, and the one row that says what they hold.

A store is stored data: a change to the tables, to `State` or to a hash needs a new version, and a
step in `read_state` that upgrades the older ones.
"""

from __future__ import annotations

import hashlib
import json
import secrets
from dataclasses import asdict, dataclass, field, replace

from steelyard._core.words import listed
from steelyard._features.categories import CategoryContract
from steelyard._features.schema import Schema, look_for
from steelyard._io.cells.spellings import match_label
from steelyard._model.model import Model
from steelyard._model.store.database import Transaction, unavailable
from steelyard.exceptions import DataError

VERSION = 1
STATE, EVENTS, ERASED = "steelyard_store", "steelyard_events", "steelyard_erased"
STATE_LOCK = -1  # Whoever changes the state holds it.
NO_ENTITY = 0
_SPELLINGS = ("007", "A", "aB3x")  # What a contract makes of these shows what it tells apart.


@dataclass(frozen=True)
class State:
    id: str  # The names of the columns.
    time: str
    entities: list[str]
    amounts: list[str]
    dated: bool
    spellings: list[list[str]]  # For each entity.
    classes: list[str]  # An event's label is a place in this list, or -1.
    reach: float  # The longest of any model that has opened the store.
    key: str = field(default_factory=lambda: secrets.token_hex(16), repr=False)
    retired: list[str] = field(
        default_factory=list
    )  # Columns that some events were stored without.
    is_live: bool = False  # Whether rows have been scored, and not only loaded.
    revision: int = 0  # It rises with each load and each change of labels.
    overhauls: int = 0  # It rises when events are erased, or expired ones restored.
    expired: list[float] | None = None  # The times of the first and the last expired event.
    expired_at: float | None = None  # The store's time when the last of them expired.

    @classmethod
    def of(cls, model: Model, id: str) -> State:
        """Return the state of a new store, which is also what a model needs of an older one."""
        schema, spec = model.schema, model.schema.history
        assert spec is not None
        return cls(
            id,
            schema.name_of(spec.time),
            list(map(schema.name_of, spec.entities)),
            list(map(schema.name_of, spec.amounts)),
            spec.dated,
            [list(map(contract.key, _SPELLINGS)) for contract in entity_contracts(schema)],
            list(map(str, model.labels.tolist())),
            spec.reach,
        )

    def hashed(self, text: str, size: int) -> bytes:
        content, key = text.encode(errors="surrogatepass"), bytes.fromhex(self.key)
        return hashlib.blake2b(content, digest_size=size, key=key).digest()

    def serving(self, needs: State) -> State:
        """Return the state that also serves a model with these `needs`, or say what is missing."""
        if faults := self.faults(needs):
            raise DataError(
                f"The store does not suit this model: {'; '.join(faults)}.",
                code="unsuitable_store",
                remedy="Start a new store, and load the past into it.",
            )
        new = [name for name in needs.classes if match_label(name, self.classes) is None]
        return replace(self, classes=self.classes + new, reach=max(self.reach, needs.reach))

    def faults(self, needs: State) -> list[str]:
        faults = [
            f"its {what} is {own!r}, not {needed!r}"
            for what, own, needed in (("id", self.id, needs.id), ("time", self.time, needs.time))
            if look_for(needed, [own]) is None
        ]
        if self.dated != needs.dated:
            faults.append(f"its times are {'dates' if self.dated else 'numbers'}")
        for what, own, needed in (
            ("entity", self.entities, needs.entities),
            ("amount", self.amounts, needs.amounts),
        ):
            for name in needed:
                if (found := look_for(name, own)) is None:
                    faults.append(f"it lacks the {what} {name!r}")
                elif found in self.retired:
                    faults.append(f"another model has stored events without the {what} {name!r}")
        for name, spellings in zip(needs.entities, needs.spellings, strict=True):
            found = look_for(name, self.entities)
            if found and self.spellings[self.entities.index(found)] != spellings:
                faults.append(f"it treats case or leading zeros in {name!r} in another way")
        if sum(match_label(name, self.classes) is not None for name in needs.classes) < 2:
            faults.append(f"its labels are {listed(self.classes)}, not {listed(needs.classes)}")
        return faults

    @property
    def entity_columns(self) -> list[str]:
        """The names in SQL, where no text of a user's is ever written."""
        return [f"entity_{e}" for e in range(len(self.entities))]

    @property
    def amount_columns(self) -> list[str]:
        return [f"amount_{a}" for a in range(len(self.amounts))]


def entity_contracts(schema: Schema) -> list[CategoryContract]:
    assert schema.history is not None
    contracts = (schema.fields[j].contract for j in schema.history.entities)
    return [contract for contract in contracts if isinstance(contract, CategoryContract)]


def open_tables(transaction: Transaction, needs: State) -> State:
    """Create the tables for a model, or else check that they suit it. It needs `STATE_LOCK`."""
    if transaction.rows(transaction.database.has_table, [STATE]):
        before = read_state(transaction)
        if before.revision or before.is_live or not before.faults(needs):
            state = before.serving(needs)
            return state if state == before else write_state(transaction, state)
        for table in (EVENTS, ERASED, STATE):  # It never held an event, as after a misspelt id.
            transaction.run(f"DROP TABLE {table}")
    types = transaction.database.types
    columns = [
        f"arrival {types['serial']}",
        "id TEXT NOT NULL UNIQUE",
        "time DOUBLE PRECISION NOT NULL",
        "label INTEGER NOT NULL",
        *(f"{name} BIGINT NOT NULL" for name in needs.entity_columns),
        *(f"{name} DOUBLE PRECISION" for name in needs.amount_columns),
        f"row_hash {types['bytes']}",
        "answer TEXT",
        "relabelled BIGINT",  # The revision at which its label last changed.
    ]
    transaction.run(f"CREATE TABLE {EVENTS} ({', '.join(columns)})")
    for name in ("time", *needs.entity_columns):
        transaction.run(f"CREATE INDEX {EVENTS}_{name} ON {EVENTS} ({name})")
    relabelled = "(relabelled) WHERE relabelled IS NOT NULL"
    transaction.run(f"CREATE INDEX {EVENTS}_relabelled ON {EVENTS} {relabelled}")
    transaction.run(
        f"CREATE TABLE {ERASED} (entity BIGINT NOT NULL, time DOUBLE PRECISION NOT NULL)"
    )
    transaction.run(f"CREATE TABLE {STATE} (version INTEGER PRIMARY KEY, state TEXT NOT NULL)")
    transaction.insert(STATE, [(VERSION, json.dumps(asdict(needs)))])
    return needs


def read_state(transaction: Transaction) -> State:
    rows = transaction.rows(f"SELECT version, state FROM {STATE}")
    if rows and rows[0][0] != VERSION:
        raise unavailable(
            f"it has version {rows[0][0]}, and this steelyard reads only version {VERSION}, so it "
            "needs an upgrade"
        )
    try:
        return State(**json.loads(rows[0][1]))
    except (IndexError, TypeError, ValueError):
        raise unavailable(f"its table {STATE} is damaged") from None


def write_state(transaction: Transaction, state: State) -> State:
    transaction.run(f"UPDATE {STATE} SET state = ?", [json.dumps(asdict(state))])
    return state

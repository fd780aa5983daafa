"""`HistoryStore`: reads what a user hands over, and passes it to the ledger of the model."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

from steelyard._core.labels import is_missing
from steelyard._core.params import did_you_mean, instance
from steelyard._core.refusals import refuse_or_note
from steelyard._core.words import listed, shown
from steelyard._features.categories import spelled
from steelyard._features.events import UNLABELLED, Events
from steelyard._features.raw import dense_table
from steelyard._features.records import Record, keys_of, read_past_records, table_of
from steelyard._features.schema import look_for, names_of
from steelyard._io.cells.spellings import match_label
from steelyard._model.model import Model
from steelyard._model.scorer import Scorer, StoredPast
from steelyard._model.store.database import Database, SQLite
from steelyard._model.store.ids import ids_in, ids_of
from steelyard._model.store.ledger import Answers, Ledger
from steelyard._model.store.postgresql import SCHEMES, PostgreSQL
from steelyard.exceptions import DataError, InvalidParameterError, Notice, Remedy

_NO_PATH = re.compile(r"://|(^|\s)(host|dbname|password)\s*=|^:memory:$|^$")


class HistoryStore(StoredPast):
    """A database of the events of a model's entities, so that a row need not bring its history.

    `model.decide(row, history=store)` scores a row from the stored events of its entities, and
    stores it before it returns. The same id again gets the same answer and counts once; with other
    values it raises `ConflictError`. `predict_proba`, `predict`, `explain` and `check` read a store
    and add nothing to it. If the database is down or full, every call raises
    `StoreUnavailableError` until it is back.

    Of each event it keeps the id, the time, the amounts, any label, a keyed hash of each entity
    and of the row, and the answer. Events expire once no window reaches them. Threads may share a
    store, and processes its database.

    Parameters
    ----------
    location : str or Path
        A SQLite file, which is created if need be, or a URL such as "postgresql://user@host/db",
        which needs the `postgres` extra.
    model : RareEventClassifier
        A fitted model with `entities`. A later one may use the same store.
    id : str
        The column that identifies an event. The model need not have been fitted on it.
    no_history : bool, default=False
        Says that there is no past yet. Otherwise an empty store is refused when rows are scored.

    Examples
    --------
    >>> from steelyard import RareEventClassifier
    >>> from steelyard.datasets import make_fraud
    >>> payments = make_fraud(600, rate=0.1).sort("date")
    >>> X, y = payments.drop("fraud"), payments["fraud"]
    >>> model = RareEventClassifier(
    ...     model="logistic", treatment="none", entities=["customer"], label_delay="2d"
    ... ).fit(X, y, time="date")
    >>> X = X.with_row_index("payment")
    >>> path = getfixture("tmp_path") / "events.db"
    >>> with HistoryStore(path, model, id="payment") as store:
    ...     n_stored = store.add(X[:-1], y[:-1])
    ...     answer = model.decide(X.row(-1, named=True), history=store)
    ...     store.label({599: 1, 600: 1})
    [600]
    """

    def __init__(
        self, location: str | os.PathLike[str], model: Any, *, id: str, no_history: bool = False
    ) -> None:
        instance("a column's name", str).check("id", id, "HistoryStore")
        if not isinstance(model, Model) and not hasattr(model, "_fitted"):
            raise InvalidParameterError(
                f"HistoryStore takes a fitted RareEventClassifier, not a {type(model).__name__}."
            )
        self.id, self.no_history = id, no_history
        self._model = _with_entities(model if isinstance(model, Model) else model._fitted())
        self._database: Database | None = _database_at(location)
        self._ledgers: dict[Any, Ledger] = {}  # By schema, which a copy with another goal shares.
        try:
            self._ledger(self._model)
        except BaseException:
            self.close()
            raise

    def add(self, X: Any, y: Any = None, *, accept: Any = None) -> int:
        """Load earlier rows. Loading them again changes nothing.

        Parameters
        ----------
        X : table or list of dict
            It needs only the id, the time, the entities and the amounts.
        y : vector, optional
            Their labels, some of which may be missing. A label that is stored already stays.
        accept : list, optional
            Columns that really have changed since training, which are otherwise refused.

        Returns
        -------
        int
            The number of new events. Those that have expired or been erased are left out.
        """
        model, schema = self._model, self._model.schema
        events = read_past_records(schema, (X, y), model.labels, model.origin.target)
        if events is None:
            return 0
        if isinstance(X, list) and isinstance(X[0], Mapping):
            ids = self._ledger(model).ids_of(X)
        else:
            table = dense_table(X)
            names = names_of(table) or list(map(str, range(table.n_columns)))
            ids = ids_in(self.id, table.column(names.index(self._id_among(names))))
        return self._load(ids, events, schema.accepted(accept))

    def label(self, labels: Mapping[Any, Any]) -> list[Any]:
        """Give stored events their labels. Each counts once its event is older than the delay.

        By then an event without a label counts as the common class, unless the model's training
        had unlabelled rows too.

        Parameters
        ----------
        labels : dict
            A class for each id. It replaces any earlier label, and None withdraws that.

        Returns
        -------
        list
            The ids that the store does not have.
        """
        instance("a dict of labels by id", Mapping).check("labels", labels, "label")
        return self._label(list(labels), list(labels.values()))

    def erase(self, entity: str, value: Any) -> int:
        """Delete every event of one entity, as in `erase("customer", "c-17")`.

        Parameters
        ----------
        entity : str
            One of the model's `entities`.
        value : str or number

        Returns
        -------
        int
            The number of events. `add` will not load them again.
        """
        ledger, schema = self._ledger(self._model), self._model.schema
        positions = ledger.table.spec.entities
        names = keys_of(schema, positions)
        if (name := look_for(str(entity), names)) is None:
            raise DataError(
                f"The model has no entity {shown(entity)}.{did_you_mean(str(entity)[:40], names)}",
                code="absent_column",
                remedy=f"Name one of {listed(names)}.",
            )
        e, table = names.index(name), table_of(schema, [{name: value}], [name])
        columns, violations = schema.read_columns(table, [positions[e]], None)
        refuse_or_note(violations.certain)
        if (column := columns[positions[e]]).missing[0]:
            raise DataError(f"The value of {name!r} to erase is missing.", code="missing_value")
        return ledger.erase(e, column.cells()[0])

    def close(self) -> None:
        """Close the connections. All that was stored is durable without this."""
        database, self._database = self._database, None
        if database is not None:
            database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise TypeError("A HistoryStore cannot be pickled. Open it in each process.")

    def _ledger(self, model: Model) -> Ledger:
        if self._database is None:
            raise InvalidParameterError("The store is closed. Open it again.", code="closed_store")
        if (ledger := self._ledgers.get(model.schema)) is None:
            model = _with_entities(model)
            ledger = Ledger(self._database, model, self.id, is_no_past=self.no_history)
            self._ledgers[model.schema] = ledger
        return ledger

    def _score(
        self, scorer: Scorer, records: Sequence[Record], *, keeps_inputs: bool = False
    ) -> Answers:
        return self._ledger(scorer.model).score(scorer, records, keeps_inputs=keeps_inputs)

    def _past_of(self, model: Model, own: Events) -> tuple[Events, list[Notice]]:
        return self._ledger(model).past_of(own)

    def _require_history(self) -> list[Notice]:
        """Refuse a store with which no new row could be scored, or return the warnings about it."""
        return refuse_or_note(self._ledger(self._model).lacks())

    def _id_among(self, names: Sequence[str]) -> str:
        if (name := look_for(self.id, names)) is None:
            raise DataError(
                f"The store knows events by their {self.id!r}, which the history does not have."
                f"{did_you_mean(self.id, names)}",
                code="absent_column",
                column=self.id,
                remedy="Add or rename that column.",
            )
        return name

    def _load(self, ids: Sequence[str], events: Events, accepted: frozenset[str]) -> int:
        refuse_or_note((notice.within("In the history") for notice in events.refusals), accepted)
        return self._ledger(self._model).add(ids, events)

    def _label(self, ids: Sequence[Any], labels: Sequence[Any]) -> list[Any]:
        ledger, texts = self._ledger(self._model), ids_of(self.id, ids)
        codes = (_code_of(label, ledger.table.class_names, row) for row, label in enumerate(labels))
        unknown = ledger.label(dict(zip(texts, codes, strict=True)))
        return [id for id, text in zip(ids, texts, strict=True) if text in unknown]


def _code_of(label: Any, names: list[str], row: int) -> int:
    if not isinstance(label, list | dict) and is_missing(label):
        return UNLABELLED
    if (name := match_label(spelled(label), names)) is None:
        raise DataError(
            f"The label {shown(label)} in row {row} (from 0) is no class of the model.",
            code="new_class",
            row=row,
            remedy=f"Give one of {listed(names)}.",
        )
    return names.index(name)


def _with_entities(model: Model) -> Model:
    if model.schema.history is None:
        raise InvalidParameterError(
            "This model follows no entities, so it has no use for a store.",
            code="history_without_entities",
            remedy=Remedy("Fit it with entities.", "Leave out --store, or fit with --entity COL."),
        )
    return model


def _database_at(location: Any) -> Database:
    """Choose the kind of database. No error shows a `location`, which may hold a password."""
    text = os.fspath(location) if isinstance(location, str | os.PathLike) else ""
    if text.startswith(SCHEMES):
        return PostgreSQL(text)
    if _NO_PATH.search(text) or re.match(r"postgres\w*:", text):
        raise InvalidParameterError(
            "A store is a file's path, or a URL like postgresql://user@host:5432/database.",
            code="bad_store",
        )
    return SQLite(text)

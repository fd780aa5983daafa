"""The classifier's own features, as transformers for any pipeline, and a store of history."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from steelyard._core.arrays import Array, Floats
from steelyard._core.params import NONE, SEED, Seed, check_params, instance
from steelyard._core.personal import personal_kind
from steelyard._core.refusals import refuse_or_note
from steelyard._evaluation.validation.problem import Problem
from steelyard._features.column_roles import column_roles
from steelyard._features.events import Events
from steelyard._features.history_checks import history_notices
from steelyard._features.preparing import prepare, require_label_delay
from steelyard._features.raw import dense_table, read_features
from steelyard._features.records import read_past
from steelyard._features.schema import Schema
from steelyard._features.schema_learning import (
    COLUMN_RULES,
    ColumnOptions,
    find_time_column,
    learn_schema,
)
from steelyard._features.table_encoding import Encoder, learn_encoder, learn_plain_encoder
from steelyard._features.violations import ContractViolations
from steelyard._model.store.history_store import HistoryStore
from steelyard._sampling.seeding import seed_of
from steelyard.exceptions import DataError, InvalidParameterError, Notice, SteelyardWarning

__all__ = ["HistoryFeatures", "HistoryStore", "TableEncoder"]

_LIST = instance("a list", list, tuple) | NONE


class _SchemaTransformer(TransformerMixin, BaseEstimator):
    accept: Any = None  # An older pickle has none of its own.

    def _adopt(self, schema: Schema) -> None:
        self._schema, self.n_features_in_ = schema, len(schema.fields)
        self.__dict__.pop("feature_names_in_", None)
        if schema.is_named:
            self.feature_names_in_ = np.array([field.name for field in schema.fields], dtype=object)

    def _refuse_or_warn(self, violations: ContractViolations, *others: Notice) -> None:
        notices = [*violations.notices(self._schema.fields), *others]
        for remark in refuse_or_note(notices, self._schema.accepted(self.accept)):
            warnings.warn(SteelyardWarning(remark), stacklevel=4)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class TableEncoder(_SchemaTransformer):
    """Encode a raw table as numbers, as `RareEventClassifier` and `compare` do.

    Numbers are standardised, times become cycles and a trend, and common categories one-hot
    columns. Given labels, many-valued categories, integer codes and useful crosses also get target
    rates and counts, and text the score of a model of its n-grams.

    `fit_transform` cross-fits whatever uses the labels, so it differs from `fit` and then
    `transform`, as with scikit-learn's `TargetEncoder`. Use it for the training rows.

    Parameters
    ----------
    roles : dict, optional
        Columns, and what each is: "number", "category", "text", "time" or "id". Only "category"
        lets it store e-mail addresses, or phone, card or bank numbers.
    label_delay : str, timedelta or float, optional
        With `time`, a training row's features use no label younger than this.
    random_state : int, RandomState or None, default=None
        Seeds the inner folds.
    accept : list, optional
        Columns whose unit, zone or coding really has changed, which `transform` would refuse.

    Attributes
    ----------
    columns_ : tuple of ColumnRole
        Each column's role, and how it is used or why it is not.
    roles_ : dict
        Just the roles, by name.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        If the columns have names.

    Examples
    --------
    >>> import polars as pl
    >>> X = pl.DataFrame({"amount": [5.0, 7.5, None, 9.0] * 3, "shop": ["a", "b", "c", "c"] * 3})
    >>> encoder = TableEncoder(random_state=0).fit(X, [0, 0, 0, 1] * 3)
    >>> encoder.get_feature_names_out().tolist()
    ['amount', 'amount is missing', 'shop=c', 'shop=a', 'shop=b']
    """

    # Asked for by default: without them the cross-fitting would leak without a word.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True, "time": True}

    def __init__(
        self,
        roles: Mapping[Any, str] | None = None,
        *,
        label_delay: Any = None,
        random_state: Seed = None,
        accept: Any = None,
    ) -> None:
        self.roles = roles
        self.label_delay = label_delay
        self.random_state = random_state
        self.accept = accept

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Learn the roles and the encoders.

        Parameters
        ----------
        X : table
        y : vector, optional
            The class of each row. Without it there are no target rates and no text scores.
        sample_weight : vector, optional
        groups : vector, optional
            A training row's features use no label of its own group.
        time : str, or vector of dates or numbers, optional
            A training row's features use only labels of earlier rows.

        Returns
        -------
        self
        """
        self._fit(X, y, sample_weight, groups, time)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Floats:
        """As `fit`, and return the rows encoded without the help of their own labels."""
        return self._fit(X, y, sample_weight, groups, time)

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, time: Any) -> Floats:
        check_params(self, {"roles": COLUMN_RULES["roles"], "random_state": SEED})
        table, options = dense_table(X), ColumnOptions(self.roles, label_delay=self.label_delay)
        if y is None:
            schema, columns, _, _ = learn_schema(read_features(table), None, options, None, None)
            inputs = schema.table_of(columns)
            encoder = learn_plain_encoder(inputs, schema.inputs)
            encoded = encoder.encode(inputs)
        else:
            prepared = prepare(
                table,
                y,
                options,
                sample_weight=sample_weight,
                groups=groups,
                time=time,
                screens=False,
            )
            learned, encoded = learn_encoder(prepared.problem, seed_of(self.random_state))
            assert prepared.schema is not None
            assert isinstance(learned, Encoder)
            schema, encoder = prepared.schema, learned
            if (kept := prepared.problem.kept) is not None:  # Rows of no weight taught it nothing.
                fitted, encoded = encoded, encoder.encode(schema.read(table).table)
                encoded[kept] = fitted
        self._adopt(schema)
        self._encoder, self.columns_ = encoder, column_roles(schema, encoder, len(encoded))
        self.roles_ = {column.name: column.role for column in self.columns_}
        return encoded

    def transform(self, X: Any) -> Floats:
        """Encode new rows as float32. Columns are matched and read as in `predict_proba`."""
        check_is_fitted(self, "columns_")
        reading = self._schema.read(X)
        self._refuse_or_warn(reading.violations)
        return self._encoder.encode(reading.table)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """A name for each encoded column."""
        check_is_fitted(self, "columns_")
        return np.array(self._encoder.names(self._schema.inputs), dtype=object)


class HistoryFeatures(_SchemaTransformer):
    """For each row, what was known about each of its entities before its own time.

    In each window: the number of events, the mean of each amount and the row's ratio to it, and
    the rate of the rare class. Also the time since the first and the last event, and since the last
    rare one, and whether a pairing of two entities is new. Only these features are returned;
    `make_union` sets them beside a `TableEncoder`'s.

    It keeps the times, entities, amounts and labels of the rows that it was fitted on, as the
    history of later ones. If an entity holds e-mail addresses, or phone, card or bank numbers, a
    pickle leaves those rows out, and `transform` then needs them as `history`.

    Parameters
    ----------
    entities : list of str
        Columns such as a customer or a terminal.
    time : str
        The column of dates or numbers.
    label_delay : str, timedelta or float, optional
        A label counts only once it is older than this, such as "7d".
    amounts : list of str, optional
        By default, up to two numeric columns that are named like amounts or hold fractions.
    windows : list, optional
        Durations such as "1d". By default they suit the time between each entity's events.
    pos_label : label, optional
        The class whose rates are given. By default the rarer of two, or up to three of many.
    accept : list, optional
        Columns that really have changed, such as an entity whose values are all new, which
        `transform` would refuse.

    Attributes
    ----------
    windows_ : dict
        For each entity, in seconds or in the unit of a numeric time.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> import polars as pl
    >>> X = pl.DataFrame({"hour": [1, 2, 3, 9], "card": ["a", "b", "a", "a"]})
    >>> history = HistoryFeatures(["card"], "hour", windows=[4])
    >>> history.fit_transform(X)[:, 2], history.get_feature_names_out()[2]
    (array([0., 0., 1., 0.], dtype=float32), 'card: events in 4')
    """

    def __init__(
        self,
        entities: Any = None,
        time: str | None = None,
        *,
        label_delay: Any = None,
        amounts: Any = None,
        windows: Any = None,
        pos_label: Any = None,
        accept: Any = None,
    ) -> None:
        self.entities = entities
        self.time = time
        self.label_delay = label_delay
        self.amounts = amounts
        self.windows = windows
        self.pos_label = pos_label
        self.accept = accept

    def fit(self, X: Any, y: Any = None, time: str | None = None, history: Any = None) -> Self:
        """Choose the windows and amounts, and keep the rows as history.

        Parameters
        ----------
        X : table
        y : vector, optional
            Without it there are no rates.
        time : str, optional
            Stands for the parameter of that name.
        history : (table, vector), optional
            Still earlier rows, and their labels.

        Returns
        -------
        self
        """
        self._fit(X, y, time, history)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, time: str | None = None, history: Any = None
    ) -> Floats:
        """The same as `fit` and then `transform`, since no row sees its own label."""
        own, past = self._fit(X, y, time, history)
        assert self._schema.history is not None
        return self._schema.history.features(own, past)

    def _fit(self, X: Any, y: Any, time: str | None, history: Any) -> tuple[Any, Any]:
        check_params(
            self, {"entities": COLUMN_RULES["entities"], "amounts": _LIST, "windows": _LIST}
        )
        time = self.time if time is None else time
        if not self.entities or not isinstance(time, str):
            raise InvalidParameterError(
                "HistoryFeatures needs the names of its columns, as in "
                "HistoryFeatures(['customer'], 'paid_at')."
            )
        table = read_features(dense_table(X))
        problem = None if y is None else Problem.read(table, y, positive=self.pos_label)
        options = ColumnOptions(
            None, None, self.entities, self.label_delay, self.amounts, self.windows
        )
        if problem is not None:
            require_label_delay(options)
        schema, _, own, past = learn_schema(
            table, problem, options, find_time_column(table, time), history
        )
        assert schema.history is not None
        assert own is not None
        self._adopt(schema)
        self._classes = None if problem is None else problem.labels.classes
        self._events: Events | None = own if past is None else own.joined_with(past)
        self._is_personal = any(
            personal_kind(schema.fields[j].name, table.column(j)) for j in schema.history.entities
        )
        self.windows_ = dict(
            zip(map(schema.name_of, schema.history.entities), schema.history.windows, strict=True)
        )
        return own, past

    def transform(self, X: Any, history: Any = None) -> Floats:
        """The features as float32; NaN where the entity is missing.

        Parameters
        ----------
        X : table
            Its earlier rows count too, and a row that is also in the history counts once.
        history : (table, vector), optional
            Takes the place of the rows that `fit` kept. `[]` says that there is no past.

        Returns
        -------
        ndarray of shape (n_rows, n_features)
        """
        check_is_fitted(self, "windows_")
        schema, spec = self._schema, self._schema.history
        assert spec is not None
        if history is None and self._events is None:
            raise DataError(
                "This HistoryFeatures was pickled without its rows, as its entities are personal.",
                code="no_history",
                remedy="Pass the earlier rows as history, or fit it again.",
            )
        columns, violations = schema.read_columns(X, spec.columns, None)
        past = self._events if history is None else read_past(schema, history, self._classes)
        own = spec.events(columns, None)
        lacks = [] if past is None else history_notices(schema, own, past)
        self._refuse_or_warn(violations, *(notice for notice in lacks if notice.refusing))
        return spec.features(own, past)

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        return state | {"_events": None} if state.get("_is_personal") else state

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """A name for each feature, such as "customer: events in 7d"."""
        check_is_fitted(self, "windows_")
        assert self._schema.history is not None
        return np.array(self._schema.history.names(self._schema.fields), dtype=object)

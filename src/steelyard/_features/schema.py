"""The columns that a model was fitted on, and how to find and read them in another table."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from steelyard._core.arrays import Floats
from steelyard._features.encoders import DatetimeEncoder, Encoder, NumberEncoder, OneHotEncoder
from steelyard._features.raw import dense_table, finite
from steelyard._params import did_you_mean
from steelyard._tables import Column, Table, TypedTable
from steelyard.exceptions import DataError

Kind = Literal["number", "boolean", "date", "duration", "text"]

MAX_WIDTH = 20_000


@dataclass(frozen=True)
class Field:
    name: str | None
    kind: Kind
    feature: (
        NumberEncoder | DatetimeEncoder | OneHotEncoder | None
    )  # None for a column that the model does not use.


@dataclass(frozen=True)
class Schema:
    fields: tuple[Field, ...]

    @classmethod
    def learn(cls, table: Table, dropped: list[int]) -> Schema:
        names: list[Any] = list(names_of(table) or ()) or [None] * table.n_columns
        if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
            raise DataError(f"Several columns are named {repeated[0]!r}. Give each its own name.")
        fields = []
        for position, name in enumerate(names):
            column = table.column(position)
            kind, feature = _kind_of(column), None
            if position not in dropped and not column.missing.all():
                alone = TypedTable([_conformed(column, kind, "")], None)
                feature = Encoder.learn(alone).features[0]
            fields.append(Field(name, kind, feature if feature and feature.width else None))
        schema = cls(tuple(fields))
        if not schema.used:
            raise DataError(
                "No column is left to learn from: each is dropped, empty, or text that never "
                "repeats. Add columns that describe the rows."
            )
        if schema.width > MAX_WIDTH:
            raise DataError(
                f"The table encodes to {schema.width:,} features, and the limit is {MAX_WIDTH:,}. "
                "Drop columns, or use ThresholdClassifier around a model for wide tables."
            )
        return schema

    @property
    def used(self) -> list[Field]:
        return [field for field in self.fields if field.feature]

    @property
    def width(self) -> int:
        return sum(field.feature.width for field in self.fields if field.feature)

    def read(self, X: Any) -> TypedTable:
        """The columns in use, each as the kind that it was: by name, or else by position."""
        table = dense_table(X)
        places = self._places(table)
        columns = (
            _conformed(finite(table.column(j)), field.kind, table.describe(j))
            for j, field in zip(places, self.used, strict=True)
        )
        return TypedTable(list(columns), None)

    def encode(self, columns: Table) -> Floats:
        features = tuple(field.feature for field in self.fields if field.feature)
        return Encoder(features).encode(columns)

    def _places(self, table: Table) -> list[int]:
        names = names_of(table)
        if names is None or self.fields[0].name is None:
            if table.n_columns != len(self.fields):
                raise DataError(
                    f"X has {table.n_columns} features, but RareEventClassifier is expecting "
                    f"{len(self.fields)} features as input. Pass the columns that it was fitted on."
                )
            return [j for j, field in enumerate(self.fields) if field.feature]
        place_of, counts = {name: j for j, name in enumerate(names)}, Counter(names)
        wanted = [str(field.name) for field in self.used]
        if absent := [name for name in wanted if name not in place_of]:
            known = {field.name for field in self.fields}
            raise missing_columns(absent, [name for name in names if name not in known])
        if repeated := [name for name in wanted if counts[name] > 1]:
            raise DataError(f"Several columns are named {repeated[0]!r}. Keep only one of them.")
        return [place_of[name] for name in wanted]


def missing_columns(absent: list[str], spare: list[str]) -> DataError:
    listed = ", ".join(map(repr, absent[:10])) + ", ..." * (len(absent) > 10)
    return DataError(
        f"The model needs the column{'s' * (len(absent) > 1)} {listed}, which the table does not "
        f"have.{did_you_mean(absent[0], spare)} Add or rename {'them' if absent[1:] else 'it'}."
    )


def names_of(table: Table) -> list[str] | None:
    named = table.names is not None and all(isinstance(name, str) for name in table.names)
    return table.names if named else None


def _kind_of(column: Column) -> Kind:
    if column.kind == "category":
        return "text"
    kinds: dict[str, Kind] = {"b": "boolean", "M": "date", "m": "duration"}
    return kinds.get(column.values.dtype.kind, "number")


def _conformed(column: Column, kind: Kind, subject: str) -> Column:
    if kind == "text":
        column = column.as_category()
        # Categories are matched as text, so that 7, 7.0 and "7" are one, and JSON can hold them.
        texts = [_as_text(level) for level in np.asarray(column.levels).astype(object).tolist()]
        levels, codes = np.unique(np.array(texts, dtype=object), return_inverse=True)
        return Column.of_codes(np.append(codes, -1)[column.values], levels)
    dtype = {"date": "datetime64[us]", "duration": "timedelta64[us]"}.get(kind, "float64")
    if column.missing.all():
        return Column.of_array(np.full(len(column.values), None).astype(dtype))
    found = _kind_of(column)
    if found == kind or {found, kind} == {"number", "boolean"}:
        return column
    if found != "text":
        raise DataError(f"The {subject} held {kind}s in training, but now {found}s. Convert it.")
    values = np.full(len(np.asarray(column.levels)) + 1, None).astype(dtype)
    for code in np.unique(column.values[~column.missing]):
        level = np.asarray(column.levels)[code]
        try:
            values[code] = {"true": 1, "false": 0}.get(str(level).lower(), level)
        except (TypeError, ValueError):
            raise DataError(
                f"The {subject} held {kind}s in training, but now text such as {str(level)!r}. "
                "Correct it, or make it a missing value."
            ) from None
    return finite(Column.of_array(values[column.values]))


def _as_text(level: Any) -> str:
    return str(int(level)) if isinstance(level, float) and level.is_integer() else str(level)

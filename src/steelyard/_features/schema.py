"""The columns that a model was fitted on, and the one way to find and read them in other rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.params import did_you_mean
from steelyard._core.tables import Column, Table, TypedTable
from steelyard._core.words import listed
from steelyard._features.contract import CellSource
from steelyard._features.events import Events
from steelyard._features.fields import Field
from steelyard._features.history import History
from steelyard._features.raw import dense_table
from steelyard._features.violations import ContractViolations
from steelyard._io.cells.column_format import ColumnFormat
from steelyard._io.names import find_column
from steelyard.exceptions import DataError, Notice, Remedy

Formats = Mapping[str, ColumnFormat]  # By the model's names: how a file's text was parsed.


@dataclass(frozen=True)
class Reading:
    """Rows as a schema has read them."""

    table: TypedTable  # A column for each of the schema's `inputs`.
    violations: ContractViolations
    leads: Floats | None = None  # With entities: how far back each row's known past goes.


@dataclass(frozen=True, eq=False)
class Schema:
    fields: tuple[Field, ...]  # One for each column of the training table.
    missing: tuple[str, ...] = ()  # The user's own spellings of a missing value.
    history: History | None = None

    @property
    def is_named(self) -> bool:
        return self.fields[0].name is not None

    @cached_property
    def needed(self) -> list[int]:
        """The fields that new rows must have."""
        return [j for j, field in enumerate(self.fields) if field.contract is not None]

    @cached_property
    def features(self) -> list[int]:
        return [j for j, field in enumerate(self.fields) if field.is_feature]

    @cached_property
    def inputs(self) -> tuple[Field, ...]:
        """What the encoders see: the fields that are features, and then those of the history."""
        own = (replace(self.fields[j], name=self.name_of(j)) for j in self.features)
        made = self.history.names(self.fields) if self.history else ()
        return (*own, *(Field(name, "number", "number", is_feature=True) for name in made))

    @cached_property
    def history_durations(self) -> frozenset[int]:
        """The inputs, among those of the history, whose numbers are seconds."""
        if self.history is None or not self.history.dated:
            return frozenset()
        measures = enumerate(self.history.measures(self.fields), len(self.features))
        return frozenset(j for j, measure in measures if measure.is_gap)

    def name_of(self, position: int) -> str:
        name = self.fields[position].name
        return f"column {position}" if name is None else name

    def read(
        self,
        X: Any,
        past: Events | None = None,
        codes: Indices | None = None,
        formats: Formats | None = None,
        *,
        whole: bool = True,
    ) -> Reading:
        """Read new rows. Their history is `past` and the earlier rows, whose classes are `codes`.

        Only a `whole` table shows whether that history is enough.
        """
        columns, violations = self.read_columns(X, self.needed, formats)
        if self.history is None:
            return Reading(self.table_of(columns), violations)
        own = self.history.events(columns, codes)
        if whole:
            violations += ContractViolations(certain=self.history.notices(own, past))
        start = own.time.min(initial=np.inf if past is None else past.time.min(initial=np.inf))
        return Reading(self.table_of(columns, own, past), violations, own.time - start)

    def events(self, X: Any, codes: Indices | None, formats: Formats | None = None) -> Events:
        """Read rows as earlier events. They need only the columns that the history reads."""
        assert self.history is not None
        return self.history.events(self.read_columns(X, self.history.columns, formats)[0], codes)

    def table_of(
        self, columns: Mapping[int, Column], own: Events | None = None, past: Events | None = None
    ) -> TypedTable:
        inputs = [columns[j] for j in self.features]
        if self.history is not None and own is not None:
            inputs += map(Column.of_array, np.ascontiguousarray(self.history.features(own, past).T))
        return TypedTable(inputs, [field.name for field in self.inputs])

    def read_columns(
        self, X: Any, wanted: Sequence[int], formats: Formats | None
    ) -> tuple[dict[int, Column], ContractViolations]:
        table = dense_table(X)
        places, warnings = self._places(table, wanted)
        columns, counts = {}, Counter[tuple[int, str]]()
        for j, place in zip(wanted, places, strict=True):
            field = self.fields[j]
            assert field.contract is not None
            form = (formats or {}).get(field.name or str(j))
            read = field.contract.read(
                table.column(place), CellSource.of(field.name, j, self.missing, form)
            )
            columns[j], found = read.column, {"missing": int(read.column.missing.sum())}
            counts.update({(j, kind): n for kind, n in (read.violations | found).items() if n})
            warnings += read.notices
        return columns, ContractViolations(table.n_rows, counts, tuple(warnings))

    def locate(
        self, names: Sequence[str], wanted: Sequence[str], ignored: Sequence[str | None] = ()
    ) -> list[str]:
        """Find each wanted column among `names`, whatever its case and spacing."""
        counts, known = Counter(names), {*(field.name for field in self.fields), *ignored}
        # A column that has one of the model's names exactly stands for no other.
        spare = [name for name in names if name not in known]
        found = [name if name in counts else look_for(name, spare) for name in wanted]
        if absent := [name for name, match in zip(wanted, found, strict=True) if match is None]:
            plural = len(absent) > 1
            raise DataError(
                f"The model needs the column{'s' if plural else ''} {listed(absent, 10)}, which "
                f"the table does not have.{did_you_mean(absent[0], spare)}",
                code="absent_column",
                column=absent[0],
                remedy=f"Add or rename {'them' if plural else 'it'}.",
            )
        if repeated := [name for name in found if counts[str(name)] > 1]:
            raise DataError(
                f"Several columns are named {repeated[0]!r}.",
                code="repeated_column",
                column=repeated[0],
                remedy="Keep only one of them.",
            )
        return list(map(str, found))

    def _places(self, table: Table, wanted: Sequence[int]) -> tuple[list[int], list[Notice]]:
        names = names_of(table)
        if names is not None:
            own = [self.name_of(j) if self.is_named else str(j) for j in wanted]
            if self.is_named or set(own) <= set(names):
                place_of = {name: j for j, name in enumerate(names)}
                return [place_of[name] for name in self.locate(names, own)], []
        if table.n_columns != len(self.fields):
            raise DataError(
                f"X has {table.n_columns} features, but RareEventClassifier is expecting "
                f"{len(self.fields)} features as input.",
                code="other_width",
                remedy="Pass the columns that it was fitted on.",
            )
        if names is None:
            return list(wanted), []
        notice = Notice(
            "unnamed_columns",
            "The model was fitted on columns without names, so these were taken in their order.",
            remedy=Remedy("Fit it on named columns to have them matched."),
        )
        return list(wanted), [notice]


def look_for(name: str | None, columns: Sequence[str]) -> str | None:
    with suppress(DataError):
        return None if name is None else find_column(name, columns)
    return None


def names_of(table: Table) -> list[str] | None:
    """Return the columns' names, or None if they are only numbered, as by pandas' default."""
    if table.names is None or table.names == list(range(table.n_columns)):
        return None
    return list(map(str, table.names))

"""The columns that a model was fitted on, and the one way to find and read them in other rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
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
from steelyard._features.fields import Contract, Field
from steelyard._features.history import History
from steelyard._features.raw import dense_table
from steelyard._features.violations import ContractViolations
from steelyard._io.cells.column_format import ColumnFormat
from steelyard._io.names import find_column
from steelyard.exceptions import DataError, InvalidParameterError, Notice, Remedy

Formats = Mapping[str, ColumnFormat]  # By the model's names: how a file's text was parsed.


@dataclass(frozen=True)
class Reading:
    """Rows as a schema has read them."""

    table: TypedTable  # A column for each of the schema's `inputs`.
    violations: ContractViolations
    leads: Floats | None = None  # With entities: how far back each row's known past goes.
    events: Events | None = None  # With entities: the rows themselves.
    past: Events | None = None


@dataclass(frozen=True, eq=False)
class Schema:
    fields: tuple[Field, ...]  # One for each column of the training table.
    missing: tuple[str, ...] = ()  # The user's own spellings of a missing value.
    history: History | None = None
    # Fields that scoring does not need. They are features only while a check looks for drift.
    watched: tuple[int, ...] = ()

    @property
    def is_named(self) -> bool:
        return self.fields[0].name is not None

    @cached_property
    def needed(self) -> list[int]:
        """The fields that new rows must have."""
        idle = set(self.watched) - set(self.features)
        return [
            j for j, own in enumerate(self.fields) if own.contract is not None and j not in idle
        ]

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

    def watching(self, columns: Table | Sequence[str] | None = None) -> Schema:
        """Return a schema that also reads the watched fields: all, or those among `columns`."""
        if not self.watched:
            return self
        names = names_of(columns) if isinstance(columns, Table) else columns
        present = set(self.watched)
        if names is not None and (self.is_named or len(names) != len(self.fields)):
            known = {field.name for field in self.fields}
            spare = [name for name in names if name not in known]
            own = {j: self.fields[j].name or str(j) for j in present}
            present = {j for j, name in own.items() if name in names or look_for(name, spare)}
        fields = list(self.fields)
        for j in self.watched:
            fields[j] = replace(fields[j], is_feature=j in present)
        return replace(self, fields=tuple(fields))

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
        first_row: int = 0,
    ) -> Reading:
        """Read new rows. Their history is `past` and the earlier rows, whose classes are `codes`.

        Errors count the rows from `first_row`, which is the start of a table's part.
        """
        columns, violations = self.read_columns(X, self.needed, formats, first_row)
        if self.history is None:
            return Reading(self.table_of(columns), violations)
        return self.reading(columns, violations, self.history.events(columns, codes), past)

    def reading(
        self,
        columns: Mapping[int, Column],
        violations: ContractViolations,
        own: Events,
        past: Events | None,
    ) -> Reading:
        """Add the history features to columns that have been read, and whose events are `own`."""
        start = own.start if past is None else min(own.start, past.start)
        return Reading(self.table_of(columns, own, past), violations, own.time - start, own, past)

    def events(self, X: Any, codes: Indices | None, formats: Formats | None = None) -> Events:
        """Read rows as earlier events. They need only the columns that the history reads."""
        assert self.history is not None
        columns, violations = self.read_columns(X, self.history.columns, formats)
        refusals = tuple(notice for notice in violations.notices(self.fields) if notice.refusing)
        return replace(self.history.events(columns, codes), refusals=refusals)

    def accepted(self, accept: Any) -> frozenset[str]:
        """Return the columns that an `accept` argument names, spelled as notices spell them."""
        if accept is None:
            return frozenset()
        given = accept if isinstance(accept, Iterable) and not isinstance(accept, str) else [accept]
        names, found = [field.name or str(j) for j, field in enumerate(self.fields)], set()
        for name in map(str, given):
            if (match := look_for(name, names)) is None:
                raise InvalidParameterError(
                    f"The model has no column {name!r} to accept.{did_you_mean(name, names)}",
                    code="absent_column",
                    remedy="Name one of the columns that it was fitted on.",
                )
            found.add(match)
        return frozenset(found)

    def table_of(
        self, columns: Mapping[int, Column], own: Events | None = None, past: Events | None = None
    ) -> TypedTable:
        inputs = [columns[j] for j in self.features]
        if self.history is not None and own is not None:
            inputs += map(Column.of_array, np.ascontiguousarray(self.history.features(own, past).T))
        return TypedTable(inputs, [field.name for field in self.inputs])

    def read_columns(
        self, X: Any, wanted: Sequence[int], formats: Formats | None, first_row: int = 0
    ) -> tuple[dict[int, Column], ContractViolations]:
        table = dense_table(X)
        places, warnings = self.places(table, wanted)
        columns, counts = {}, Counter[tuple[int, str]]()
        sizes, first_faults, first_far = Counter[tuple[int, int]](), {}, {}
        for j, place in zip(wanted, places, strict=True):
            field = self.fields[j]
            assert field.contract is not None
            form = (formats or {}).get(field.name or str(j))
            source, column = CellSource.of(field.name, j, self.missing, form), table.column(place)
            try:
                read = field.contract.read(column, source)
            except DataError as error:
                raise _with_its_row(error, field.contract, column, source, first_row) from None
            columns[j], found = read.column, {"missing": int(read.column.missing.sum())}
            counts.update({(j, kind): n for kind, n in (read.violations | found).items() if n})
            sizes.update({(j, size): n for size, n in read.size_bins.items()})
            if read.first_fault is not None:
                first_faults[j] = first_row + read.first_fault
            if read.first_far is not None:
                first_far[j] = first_row + read.first_far
            warnings += read.notices
        return columns, ContractViolations(
            table.n_rows, counts, tuple(warnings), sizes, first_faults, first_far
        )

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

    def places(self, table: Table, wanted: Sequence[int]) -> tuple[list[int], list[Notice]]:
        """Return the table's column for each wanted field."""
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


def _with_its_row(
    error: DataError, contract: Contract, column: Column, source: CellSource, first_row: int
) -> DataError:
    """Name the first row whose cell cannot be read, unless the column's whole type is at fault."""
    n_rows = len(column.values)
    if column.kind != "category" or n_rows + first_row == 1:
        return error

    def read(start: int, stop: int) -> object:
        rows = slice(start, stop)
        some = replace(column, values=column.values[rows], missing=column.missing[rows])
        return contract.read(some, source)

    return first_failing_row(read, n_rows, first_row) or error


def first_failing_row(
    read: Callable[[int, int], object], n_rows: int, first_row: int = 0
) -> DataError | None:
    """Bisect for the first row that `read(start, stop)` refuses alone, and return that error.

    There is none if rows fail only together, as when two have different units.
    """

    def error_of(start: int, stop: int) -> DataError | None:
        try:
            read(start, stop)
        except DataError as error:
            return error
        return None

    start, stop = 0, n_rows
    while stop - start > 1:
        middle = (start + stop) // 2
        start, stop = (start, middle) if error_of(start, middle) else (middle, stop)
    if (alone := error_of(start, stop)) is None:
        return None
    row = first_row + start
    return DataError(replace(alone.notice.within(f"In row {row} (from 0)"), row=row))


def look_for(name: str | None, columns: Sequence[str]) -> str | None:
    with suppress(DataError):
        return None if name is None else find_column(name, columns)
    return None


def names_of(table: Table) -> list[str] | None:
    """Return the columns' names, or None if they are only numbered, as by pandas' default."""
    if table.names is None or table.names == list(range(table.n_columns)):
        return None
    return list(map(str, table.names))

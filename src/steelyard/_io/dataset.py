"""A table as an ordered list of partitions with one schema, each of which reads itself."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from steelyard._core.arrays import Indices
from steelyard._core.words import shown
from steelyard._io.cells.column_format import ColumnFormat
from steelyard._io.cells.numbers import cast_numbers
from steelyard._io.cells.parsing import parse_column
from steelyard._io.formats.parquet import ParquetSlice, widened
from steelyard._io.formats.slices import FileSlice
from steelyard._io.formulas import unguard
from steelyard._io.names import find_column
from steelyard._io.options import ReadOptions
from steelyard._io.raw_table import RawTable, ReadLog
from steelyard._io.source import InputFile
from steelyard._io.table import LoadedTable, stack_tables
from steelyard._io.types.blocks import apart, in_blocks, joined
from steelyard.exceptions import DataError, Notice, Remedy

Slice = ParquetSlice | FileSlice


@dataclass(frozen=True)
class DatasetSchema:
    """How every partition of one table is typed."""

    stored: dict[str, pl.DataType]  # Each column in order, with its type in the files.
    formats: dict[str, ColumnFormat] = field(default_factory=dict)  # Of those read from text.
    options: ReadOptions = field(default_factory=ReadOptions)
    delimiter: str | None = None
    marked_encoding: bool = False

    def parse(self, raw: RawTable) -> LoadedTable:
        columns, written = raw.frame.to_dict(), {}
        alike = defaultdict[tuple[ColumnFormat, str], list[pl.Series]](list)
        for name, column in columns.items():
            if (form := self.formats.get(name)) is None:
                columns[name] = _without_missing(column, self.options.missing)
                continue
            if (
                self.stored[name] == pl.String
                and name in self.bare
                and column.dtype == self.bare[name]
            ):
                continue  # It was typed as it was split.
            # Forced integers go alone: a 1.0 in one column would send them all through floats.
            alike[form, name if form.forced else ""].append(as_text(column))
            if column.dtype == pl.String:
                written[name] = column
        for (form, _), texts in alike.items():
            for run in in_blocks(texts):
                columns |= {values.name: values for values in self._parse(run, form, raw)}
        frame, marked = pl.DataFrame(list(columns.values())), self.marked_encoding
        return LoadedTable(frame, written=written, formats=self.formats, marked_encoding=marked)

    def _parse(
        self, run: Sequence[pl.Series], form: ColumnFormat, raw: RawTable
    ) -> list[pl.Series]:
        cells = joined(run)
        is_number = run[0].name in self.bare and form.type != "boolean"
        values = cast_numbers(cells, type(self.bare[run[0].name])) if is_number else None
        if values is not None:  # Then no cell begins with a guarding apostrophe.
            return apart(values, run)
        cells = unguard(cells).alias(run[0].name) if self.delimiter else cells
        if len(run) == 1:
            return [parse_column(cells, form, raw.place).alias(run[0].name)]
        try:
            return apart(parse_column(cells, form), run)
        except DataError:  # One by one, the error names the right column and line.
            return [values for column in run for values in self._parse([column], form, raw)]

    @cached_property
    def bare(self) -> dict[str, pl.DataType]:
        """The text columns that polars' own parser can type, since it cannot misread them."""
        types = {"integer": pl.Int64(), "number": pl.Float64(), "boolean": pl.Boolean()}
        return {
            name: types[form.type]
            for name, form in self.formats.items()
            if form.type in types and not (form.missing or form.suffix or form.decimal == ",")
        }

    @property
    def conventions(self) -> tuple[str, ...]:
        """The decimal comma and the orders of dates, found or given, for reading newer files."""
        found = {form.decimal or form.date_order for form in self.formats.values()}
        found |= {self.options.decimal or "", self.options.date_order or ""}
        return tuple(sorted(found - {"", ".", "serial"}))


@dataclass(frozen=True)
class Partition:
    """A run of rows. Only a lone partition holds them, so others are cheap to send to workers."""

    number: int
    start: int  # The number of its first row in the whole table, from 0.
    n_rows: int  # Never 0.
    source: Slice
    schema: DatasetSchema
    held: tuple[RawTable, LoadedTable] | None = None

    @property
    def file(self) -> InputFile:
        return self.source.file

    def read(self, columns: Sequence[str] | None = None) -> LoadedTable:
        """Read these `columns`, or all, with the same types in every partition."""
        if self.held is None:
            return self.parse(self.raw(columns))
        table = self.held[1]
        if columns is None:
            return table
        return replace(table, frame=pl.DataFrame([table.frame[name] for name in columns]))

    def read_for_text(self, used: Collection[str]) -> LoadedTable:
        """Read all columns for writing as text. Text that is not `used` is left unparsed."""
        if self.held is not None:
            return self.held[1]
        raw, formats = self.raw(), self.schema.formats
        passing = {
            name: raw.frame[name]
            for name in formats.keys() - set(used)
            if formats[name].type == "text" and self.schema.stored[name] == pl.String
        }
        table = self.parse(replace(raw, frame=raw.frame.drop(passing)))
        frame = raw.frame.with_columns(table.frame)
        return replace(table, frame=frame, written=table.written | passing)

    def raw(
        self, columns: Sequence[str] | None = None, *, as_written: Collection[str] | None = None
    ) -> RawTable:
        """Read columns without parsing them. Each call splits the text, so ask for all at once.

        Given `as_written`, other columns may come typed, which is quicker but loses their spelling.
        """
        names = list(self.schema.stored if columns is None else columns)
        if self.held is not None:
            return self.held[0] if columns is None else self.held[0].select(names)
        stored, keys = {name: self.schema.stored[name] for name in names}, dict(self.file.keys)
        with self.file.naming_errors():
            if as_written is not None and isinstance(self.source, FileSlice) and self.source.plain:
                types = {n: t for n, t in self.schema.bare.items() if n not in as_written}
                raw = self.source.read_plain(types)
                stored |= {n: t for n, t in raw.frame.schema.items() if n in stored}
            else:
                raw = self.source.read(ReadLog(), [name for name in names if name not in keys])
            raw = conformed(raw, stored, keys)
            if raw.frame.height != self.n_rows:
                raise DataError("The file changed while it was being read. Run this again.")
        return raw

    def parse(self, raw: RawTable, rows: Indices | None = None) -> LoadedTable:
        with self.file.naming_errors():
            return self.schema.parse(raw if rows is None else raw.take(rows))


@dataclass(frozen=True, eq=False)
class Dataset:
    """The result of `open_dataset`. It stays in the calling process; workers get `partitions`."""

    path: str
    format: str
    files: list[InputFile]
    partitions: list[Partition]
    notes: list[str]
    warnings: list[Notice]
    declared_target: str | None = None
    # For a column named when opening, each partition's distinct cells and their counts.
    cell_counts: dict[str, list[pl.DataFrame]] = field(default_factory=dict, repr=False)

    @classmethod
    def of_frame(cls, frame: pl.DataFrame, name: str, notes: list[str], target: str) -> Dataset:
        """Wrap a typed table that is in memory already."""
        source = ParquetSlice(InputFile.named(name), 0, frame.height)
        schema, raw = DatasetSchema(dict(frame.schema)), RawTable(frame, unit="row")
        partition = Partition(0, 0, frame.height, source, schema, (raw, LoadedTable(frame)))
        return cls(name, "parquet", [], [partition], notes, [], target)

    @property
    def schema(self) -> DatasetSchema:
        return self.partitions[0].schema

    @property
    def n_rows(self) -> int:
        return self.partitions[-1].start + self.partitions[-1].n_rows

    @property
    def columns(self) -> list[str]:
        return list(self.schema.stored)

    def column(self, name: str) -> str:
        """Return the name of the column that `name` means, whatever its case and spacing."""
        return find_column(name, self.columns)

    @cached_property
    def top(self) -> LoadedTable:
        """The first rows, up to a thousand."""
        first = self.partitions[0]
        return first.parse(first.raw(), np.arange(min(first.n_rows, 1000)))

    def described(self, tables: Sequence[LoadedTable] = ()) -> LoadedTable:
        """Stack rows of the partitions, or none, into a table with the notes and warnings."""
        empty = RawTable(pl.DataFrame(schema=self.schema.stored))
        table = stack_tables(tables) if tables else self.schema.parse(empty)
        path = None if self.path == "-" else InputFile.named(self.path).path
        table = replace(table, notes=self.notes, warnings=list(map(str, self.warnings)))
        return replace(table, declared_target=self.declared_target, path=path)


def conformed(
    raw: RawTable, stored: dict[str, pl.DataType], keys: dict[str, str | None]
) -> RawTable:
    """Select and cast the columns `stored`, some of which may come from the folders' names."""
    if raw.frame.schema == stored and raw.frame.columns == list(stored):
        return raw
    own = {column.name: column for column in raw.frame.iter_columns()}
    height = raw.frame.height if raw.lines is None else len(raw.lines)
    columns = [
        widened(own[name], dtype)
        if name in own
        else pl.repeat(keys.get(name), height, dtype=pl.String, eager=True).alias(name)
        for name, dtype in stored.items()
    ]
    return replace(raw, frame=pl.DataFrame(columns))


def as_text(column: pl.Series) -> pl.Series:
    try:
        return column if column.dtype == pl.String else column.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise DataError(
            f"Column {shown(column.name)} holds {column.dtype}, which cannot be converted.",
            code="unconvertible_type",
            column=column.name,
            remedy=Remedy("Leave it out of types.", "Leave it out of --type."),
        ) from None


def _without_missing(values: pl.Series, missing: Sequence[str]) -> pl.Series:
    """Apply `--missing` to a column that came typed, where NaN is missing too."""
    if values.dtype.is_float() and math.isnan(values.sum()):  # The sum is far quicker.
        values = values.fill_nan(None)
    if missing and (values.dtype.is_numeric() or values.dtype == pl.String):
        marks = pl.Series(missing).cast(values.dtype, strict=False).drop_nulls()
        absent = pl.lit(values).is_in(marks.implode())
        return pl.select(pl.when(~absent).then(values).alias(values.name)).to_series()
    return values
